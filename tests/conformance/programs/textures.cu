// Seeded textures of every shape, format, address mode and filter, sampled inside and outside.
#include "recording.cuh"

#include <cuda_fp16.h>

enum { SAMPLES = 6, ROUNDS = 3 };
enum Shape { LINE, PLANE, VOLUME, LAYERS, CUBE, MIPMAP, GRADIENTS, GATHER, PITCHED, SHAPES };
static const char *const shape_names[] = {"line",   "plane",     "volume", "layers", "cube",
                                          "mipmap", "gradients", "gather", "pitched"};
static const char *const mode_names[] = {"wrap", "clamp", "mirror", "border"};

static const struct Format {
    const char *name;
    cudaChannelFormatDesc channels;
    bool is_srgb;
} formats[] = {{"f32", {32, 0, 0, 0, cudaChannelFormatKindFloat}},
               {"f16x2", {16, 16, 0, 0, cudaChannelFormatKindFloat}},
               {"u8x4", {8, 8, 8, 8, cudaChannelFormatKindUnsigned}},
               {"s8", {8, 0, 0, 0, cudaChannelFormatKindSigned}},
               {"u16x2", {16, 16, 0, 0, cudaChannelFormatKindUnsigned}},
               {"s16x4", {16, 16, 16, 16, cudaChannelFormatKindSigned}},
               {"srgb", {8, 8, 8, 8, cudaChannelFormatKindUnsigned}, true}};

__global__ void sample(cudaTextureObject_t texture, Shape shape, float4 *points)
{
    float4 at = points[threadIdx.x], &out = points[threadIdx.x];
    switch (shape) {
    case LINE: out = tex1D<float4>(texture, at.x); break;
    case VOLUME: out = tex3D<float4>(texture, at.x, at.y, at.z); break;
    case LAYERS: out = tex2DLayered<float4>(texture, at.x, at.y, int(threadIdx.x % 5)); break;
    case CUBE: out = texCubemap<float4>(texture, at.x - 0.5F, at.y - 0.5F, at.z - 0.5F); break;
    case MIPMAP: out = tex2DLod<float4>(texture, at.x, at.y, at.w); break;
    case GRADIENTS: out = tex2DGrad<float4>(texture, at.x, at.y, {at.w / 8, 0}, {0, at.z / 8}); break;
    case GATHER: out = tex2Dgather<float4>(texture, at.x, at.y, 0); break;
    default: out = tex2D<float4>(texture, at.x, at.y);
    }
}

static size_t texel_bytes(const cudaChannelFormatDesc &channels)
{
    return (channels.x + channels.y + channels.z + channels.w) / 8;
}

// Every format then reads as values from -1 to 1.
static std::vector<uint32_t> texels(Random &random, const cudaChannelFormatDesc &channels)
{
    std::vector<uint32_t> words(1024);
    for (uint32_t &word : words) {
        float first = random.between(-1, 1), second = random.between(-1, 1);
        __half2 halves = __floats2half2_rn(first, second);
        word = random.next();
        if (channels.f == cudaChannelFormatKindFloat)
            memcpy(&word, channels.x == 32 ? (void *)&first : (void *)&halves, sizeof word);
    }
    return words;
}

static void fill(Random &random, cudaArray_t array)
{
    cudaChannelFormatDesc channels;
    cudaExtent extent;
    cudaArrayGetInfo(&channels, &extent, nullptr, array);
    extent = {extent.width, extent.height ?: 1, extent.depth ?: 1};
    std::vector<uint32_t> words = texels(random, channels);
    cudaPitchedPtr from = {words.data(), extent.width * texel_bytes(channels), extent.width, extent.height};
    cudaMemcpy3DParms copy = {nullptr, {}, from, array, {}, {}, extent, cudaMemcpyHostToDevice};
    cudaMemcpy3D(&copy);
}

static cudaResourceDesc make_resource(Random &random, Shape shape, const cudaChannelFormatDesc &channels,
                                      cudaExtent extent)
{
    cudaResourceDesc resource = {cudaResourceTypeArray};
    if (shape == PITCHED) {
        resource.resType = cudaResourceTypePitch2D;
        resource.res.pitch2D = {upload(texels(random, channels)), channels, extent.width, extent.height, 64};
    } else if (shape == MIPMAP || shape == GRADIENTS) {
        resource.resType = cudaResourceTypeMipmappedArray;
        cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &channels, extent, 3);
        for (unsigned level = 0; level < 3; level++) {
            cudaArray_t array = nullptr;
            cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level);
            fill(random, array);
        }
    } else {
        unsigned flags = shape == LAYERS   ? cudaArrayLayered
                         : shape == CUBE   ? cudaArrayCubemap
                         : shape == GATHER ? cudaArrayTextureGather
                                           : 0;
        cudaMalloc3DArray(&resource.res.array.array, &channels, extent, flags);
        fill(random, resource.res.array.array);
    }
    return resource;
}

static void record(size_t number)
{
    Random random = {number};
    Shape shape = Shape(number % SHAPES);
    const Format &format = formats[number / SHAPES % std::size(formats)];
    cudaExtent extent = {7, shape == LINE ? 0U : 5U, shape == VOLUME || shape == LAYERS ? 3U : 0U};
    if (shape == CUBE)
        extent = {4, 4, 6};
    cudaResourceDesc resource = make_resource(random, shape, format.channels, extent);
    cudaTextureDesc sampling = {};
    for (cudaTextureAddressMode &mode : sampling.addressMode)
        mode = cudaTextureAddressMode(random.below(4));
    sampling.filterMode = cudaTextureFilterMode(random.below(2));
    sampling.mipmapFilterMode = cudaTextureFilterMode(random.below(2));
    sampling.normalizedCoords = random.below(2) || shape == CUBE || resource.resType == cudaResourceTypeMipmappedArray;
    sampling.readMode = cudaTextureReadMode(format.channels.f != cudaChannelFormatKindFloat);
    sampling.sRGB = format.is_srgb;
    sampling.maxMipmapLevelClamp = 2;
    for (float &channel : sampling.borderColor)
        channel = float(random.below(2));

    std::vector<float4> points(SAMPLES);
    for (float4 &point : points) {
        point = {random.between(-0.6F, 1.6F), random.between(-0.3F, 1.3F), random.between(-0.3F, 1.3F),
                 random.between(-0.5F, 3)};
        if (!sampling.normalizedCoords)
            point = {point.x * 7, point.y * 5, point.z * 3};
    }
    printf("%zu %s %s %s %s/%s %s %s %s:", number, shape_names[shape], format.name,
           sampling.normalizedCoords ? "normalized" : "plain", sampling.filterMode ? "linear" : "point",
           sampling.mipmapFilterMode ? "linear" : "point", mode_names[sampling.addressMode[0]],
           mode_names[sampling.addressMode[1]], mode_names[sampling.addressMode[2]]);
    cudaTextureObject_t texture = 0;
    float4 *results = upload(points);
    if (cudaCreateTextureObject(&texture, &resource, &sampling, nullptr) == cudaSuccess)
        sample<<<1, SAMPLES>>>(texture, shape, results);
    if (cudaError_t error = cudaDeviceSynchronize() ?: cudaGetLastError())
        printf(" %s", cudaGetErrorName(error));
    else
        for (float value : download(&results->x, 4 * SAMPLES))
            printf(" %.9g", value);
}

int main()
{
    return run_cases(ROUNDS * SHAPES * std::size(formats), record);
}
