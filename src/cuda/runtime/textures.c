/* Arrays, textures and surfaces. The runtime describes their texels by the bits of each channel. */
#include "cuda/driver_api.h"
#include "cuda/runtime/entry.h"

#include <string.h>

/* cudaChannelFormatDesc */
struct channels {
    int bits[4];
    enum { SIGNED, UNSIGNED, FLOAT, NO_KIND } kind;
};

/* The start of cudaResourceDesc. */
struct runtime_resource {
    enum resource_kind kind;
    void *object;
    struct channels channels;
    size_t width, height, pitch;
};

/* cudaTextureDesc */
struct runtime_sampling {
    unsigned address_modes[3], filters, normalizes_integers, converts_srgb;
    float border[4];
    unsigned normalizes_coordinates, anisotropy, filters_levels;
    float level_bias, least_level, most_level;
    unsigned filters_levels_exactly, joins_cube_faces;
};

/* The driver's format for each kind of channel, with 8, 16 and 32 bits. */
static const enum array_format formats[NO_KIND][3] = {
    {FORMAT_S8, FORMAT_S16, FORMAT_S32}, {FORMAT_U8, FORMAT_U16, FORMAT_U32}, {0, FORMAT_HALF, FORMAT_FLOAT}};

/* Turns the runtime's description of a texel into the driver's. Its channels must all have the same size. */
static enum status element_of(const struct channels *channels, struct element *element)
{
    if (!channels)
        return STATUS_INVALID_VALUE;
    if (channels->kind > NO_KIND)
        return unsupported("a compressed, planar or packed texel format");
    int bits = channels->bits[0];
    *element = (struct element){0};
    if (channels->kind < NO_KIND && (bits == 8 || bits == 16 || bits == 32))
        element->format = formats[channels->kind][bits / 16];
    while (element->channels < COUNT_OF(channels->bits) && channels->bits[element->channels] == bits)
        element->channels++;
    for (unsigned i = element->channels; i < COUNT_OF(channels->bits); i++)
        if (channels->bits[i])
            return STATUS_INVALID_CHANNELS;
    return element->format && element->channels != 3 ? STATUS_OK : STATUS_INVALID_CHANNELS;
}

/* Turns the driver's description of a texel into the runtime's. */
static struct channels channels_of(struct element element)
{
    struct channels channels = {.kind = UNSIGNED};
    if (element.format >= FORMAT_HALF)
        channels.kind = FLOAT;
    else if (element.format >= FORMAT_S8)
        channels.kind = SIGNED;
    for (unsigned i = 0; i < element.channels; i++)
        channels.bits[i] = 8 * (int)format_bytes(element.format);
    return channels;
}

EXPORT struct channels cudaCreateChannelDesc(int x, int y, int z, int w, unsigned kind)
{
    forget_caller();
    return (struct channels){.bits = {x, y, z, w}, .kind = kind};
}

/* Creates a mipmap or, if `levels` is 0, an array. */
static enum status create_array(void **handle, const struct channels *channels, struct triple size, unsigned flags,
                                unsigned levels)
{
    struct array_shape shape = {.size = size, .flags = flags};
    RETURN_IF_ERROR(element_of(channels, &shape.element));
    return levels ? cuMipmappedArrayCreate(handle, &shape, levels) : cuArray3DCreate_v2(handle, &shape);
}

static enum status describe_array(struct channels *channels, struct triple *size, unsigned *flags, const void *array)
{
    struct array_shape shape;
    RETURN_IF_ERROR(cuArray3DGetDescriptor_v2(&shape, array));
    if (channels)
        *channels = channels_of(shape.element);
    if (size)
        *size = shape.size;
    return SET_OPTIONAL(flags, shape.flags);
}

/* Turns the runtime's resource into the driver's. For an array or a mipmap it also fills in the element, which the
 * driver ignores but sampling_of needs. */
static enum status resource_of(const struct runtime_resource *given, struct resource *resource)
{
    if (!given)
        return STATUS_INVALID_VALUE;
    struct array_shape shape;
    void *array = given->object;
    *resource = (struct resource){.kind = given->kind, .object = given->object};
    if (given->kind <= RESOURCE_MIPMAP) {
        if (given->kind == RESOURCE_MIPMAP)
            RETURN_IF_ERROR(cuMipmappedArrayGetLevel(&array, given->object, 0));
        RETURN_IF_ERROR(cuArray3DGetDescriptor_v2(&shape, array));
        return SET_OUTPUT(&resource->element, shape.element);
    }
    *resource = (struct resource){.kind = given->kind,
                                  .object = given->object,
                                  .element = {0},
                                  .width = given->width,
                                  .height = given->height,
                                  .pitch = given->pitch};
    return element_of(&given->channels, &resource->element);
}

/* Turns the runtime's description of a texture into the driver's, and checks it against the texels' type. */
static enum status sampling_of(const struct runtime_sampling *given, const struct resource *resource,
                               struct sampling *sampling)
{
    bool is_float = resource->element.format >= FORMAT_HALF;
    *sampling =
        (struct sampling){.address_modes = {given->address_modes[0], given->address_modes[1], given->address_modes[2]},
                          .filters = given->filters,
                          .flags = (given->normalizes_integers ? 0 : READS_INTEGERS) |
                                   (given->normalizes_coordinates ? NORMALIZES_COORDINATES : 0) |
                                   (given->converts_srgb ? CONVERTS_SRGB : 0) |
                                   (given->filters_levels_exactly ? FILTERS_LEVELS_EXACTLY : 0) |
                                   (given->joins_cube_faces ? JOINS_CUBE_FACES : 0),
                          .anisotropy = given->anisotropy,
                          .filters_levels = given->filters_levels,
                          .level_bias = given->level_bias,
                          .least_level = given->least_level,
                          .most_level = given->most_level};
    memcpy(sampling->border, given->border, sizeof sampling->border);
    if (!is_float && given->normalizes_integers && format_bytes(resource->element.format) == 4)
        return STATUS_INVALID_NORMALIZATION;
    return !is_float && !given->normalizes_integers && given->filters && resource->kind != RESOURCE_ROW
               ? STATUS_INVALID_FILTER
               : STATUS_OK;
}

static enum status create_texture(void **texture, const struct runtime_resource *given,
                                  const struct runtime_sampling *wanted, const void *view)
{
    struct resource resource;
    struct sampling sampling;
    RETURN_IF_ERROR(resource_of(given, &resource));
    RETURN_IF_ERROR(require(wanted));
    RETURN_IF_ERROR(sampling_of(wanted, &resource, &sampling));
    return cuTexObjectCreate(texture, &resource, &sampling, view);
}

static enum status create_surface(void **surface, const struct runtime_resource *given)
{
    struct resource resource;
    return resource_of(given, &resource) ?: cuSurfObjectCreate(surface, &resource);
}

/* Reads a texture's or a surface's resource back with the driver's function `ask`, in the runtime's form. */
static enum status recall_resource(enum status (*ask)(struct resource *, void *), struct runtime_resource *out,
                                   void *handle)
{
    struct resource resource;
    RETURN_IF_ERROR(ask(&resource, handle));
    return SET_OUTPUT(out, ((struct runtime_resource){.kind = resource.kind,
                                                      .object = resource.object,
                                                      .channels = channels_of(resource.element),
                                                      .width = resource.width,
                                                      .height = resource.height,
                                                      .pitch = resource.pitch}));
}

/* Reads a texture's description back, in the runtime's form. */
static enum status recall_sampling(struct runtime_sampling *out, void *texture)
{
    struct sampling sampling;
    RETURN_IF_ERROR(require(out));
    RETURN_IF_ERROR(cuTexObjectGetTextureDesc(&sampling, texture));
    *out = (struct runtime_sampling){
        .address_modes = {sampling.address_modes[0], sampling.address_modes[1], sampling.address_modes[2]},
        .filters = sampling.filters,
        .normalizes_integers = !(sampling.flags & READS_INTEGERS),
        .converts_srgb = (sampling.flags & CONVERTS_SRGB) != 0,
        .border = {sampling.border[0], sampling.border[1], sampling.border[2], sampling.border[3]},
        .normalizes_coordinates = (sampling.flags & NORMALIZES_COORDINATES) != 0,
        .anisotropy = sampling.anisotropy,
        .filters_levels = sampling.filters_levels,
        .level_bias = sampling.level_bias,
        .least_level = sampling.least_level,
        .most_level = sampling.most_level,
        .filters_levels_exactly = (sampling.flags & FILTERS_LEVELS_EXACTLY) != 0,
        .joins_cube_faces = (sampling.flags & JOINS_CUBE_FACES) != 0};
    return STATUS_OK;
}

static enum status count_texels(size_t *texels, const struct channels *channels, int device)
{
    struct element element;
    RETURN_IF_ERROR(element_of(channels, &element));
    return cuDeviceGetTexture1DLinearMaxWidth(texels, element.format, element.channels, device);
}

ENTRY(cudaMallocArray, (void **array, const struct channels *channels, size_t width, size_t height, unsigned flags),
      create_array(array, channels, (struct triple){width, height}, flags, 0))
ENTRY(cudaMalloc3DArray, (void **array, const struct channels *channels, struct triple size, unsigned flags),
      create_array(array, channels, size, flags, 0))
ENTRY(cudaMallocMipmappedArray,
      (void **mipmap, const struct channels *channels, struct triple size, unsigned levels, unsigned flags),
      create_array(mipmap, channels, size, flags, MAX(levels, 1)))
ENTRY(cudaArrayGetInfo, (struct channels * channels, struct triple *size, unsigned *flags, const void *array),
      describe_array(channels, size, flags, array))
ENTRY(cudaGetChannelDesc, (struct channels * channels, const void *array),
      require(channels) ?: describe_array(channels, NULL, NULL, array))
ENTRY(cudaCreateTextureObject,
      (void **texture, const struct runtime_resource *resource, const struct runtime_sampling *sampling,
       const void *view),
      create_texture(texture, resource, sampling, view))
ENTRY(cudaCreateSurfaceObject, (void **surface, const struct runtime_resource *resource),
      create_surface(surface, resource))
ENTRY(cudaGetTextureObjectResourceDesc, (struct runtime_resource * resource, void *texture),
      recall_resource(cuTexObjectGetResourceDesc, resource, texture))
ENTRY(cudaGetSurfaceObjectResourceDesc, (struct runtime_resource * resource, void *surface),
      recall_resource(cuSurfObjectGetResourceDesc, resource, surface))
ENTRY(cudaGetTextureObjectTextureDesc, (struct runtime_sampling * sampling, void *texture),
      recall_sampling(sampling, texture))
ENTRY(cudaDeviceGetTexture1DLinearMaxWidth, (size_t * texels, const struct channels *channels, int device),
      count_texels(texels, channels, device))
