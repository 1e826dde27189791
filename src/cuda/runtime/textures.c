/* Arrays, textures and surfaces. The runtime describes their texels by the bits of each channel. */
#include "cuda/runtime/runtime.h"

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

/* By kind, and by 8, 16 and 32 bits. */
static const enum array_format formats[NO_KIND][3] = {
    {FORMAT_S8, FORMAT_S16, FORMAT_S32}, {FORMAT_U8, FORMAT_U16, FORMAT_U32}, {0, FORMAT_HALF, FORMAT_FLOAT}};

static enum status element_of(const struct channels *channels, struct element *element)
{
    if (!channels || channels->kind > NO_KIND)
        return channels ? unsupported("a compressed, planar or packed texel format") : STATUS_INVALID_VALUE;
    int bits = channels->bits[0];
    *element = (struct element){
        channels->kind < NO_KIND && (bits == 8 || bits == 16 || bits == 32) ? formats[channels->kind][bits / 16] : 0};
    while (element->channels < COUNT_OF(channels->bits) && channels->bits[element->channels] == bits)
        element->channels++;
    for (unsigned i = element->channels; i < COUNT_OF(channels->bits); i++)
        element->format = channels->bits[i] ? 0 : element->format;
    return element->format && element->channels != 3 ? STATUS_OK : STATUS_INVALID_CHANNELS;
}

static struct channels channels_of(struct element element)
{
    struct channels channels = {.kind = element.format >= FORMAT_HALF ? FLOAT
                                        : element.format >= FORMAT_S8 ? SIGNED
                                                                      : UNSIGNED};
    for (unsigned i = 0; i < element.channels; i++)
        channels.bits[i] = 8 * (int)format_bytes(element.format);
    return channels;
}

EXPORT struct channels cudaCreateChannelDesc(int x, int y, int z, int w, unsigned kind)
{
    forget_caller();
    return (struct channels){{x, y, z, w}, kind};
}

/* With no levels, an array; else a mipmap. */
static enum status create_array(void **handle, const struct channels *channels, struct triple size, unsigned flags,
                                unsigned levels)
{
    struct array_shape shape = {size, .flags = flags};
    return element_of(channels, &shape.element)
               ?: levels ? cuMipmappedArrayCreate(handle, &shape, levels)
                         : cuArray3DCreate_v2(handle, &shape);
}

static enum status describe_array(struct channels *channels, struct triple *size, unsigned *flags, const void *array)
{
    struct array_shape shape;
    return cuArray3DGetDescriptor_v2(&shape, array) ?: OFFER(channels, channels_of(shape.element)) ?: OFFER(size, shape.size) ?: OFFER(flags, shape.flags);
}

/* For an array or a mipmap it also finds the element, which the driver does not ask for. */
static enum status resource_of(const struct runtime_resource *given, struct resource *resource)
{
    if (!given)
        return STATUS_INVALID_VALUE;
    struct array_shape shape;
    void *array = given->object;
    *resource = (struct resource){given->kind, given->object};
    if (given->kind <= RESOURCE_MIPMAP)
        return (given->kind == RESOURCE_MIPMAP ? cuMipmappedArrayGetLevel(&array, given->object, 0) : STATUS_OK)
               ?: cuArray3DGetDescriptor_v2(&shape, array) ?: GIVE(&resource->element, shape.element);
    *resource = (struct resource){given->kind, given->object, {0}, given->width, given->height, given->pitch};
    return element_of(&given->channels, &resource->element);
}

static enum status sampling_of(const struct runtime_sampling *given, const struct resource *resource,
                               struct sampling *sampling)
{
    bool is_float = resource->element.format >= FORMAT_HALF;
    *sampling = (struct sampling){{given->address_modes[0], given->address_modes[1], given->address_modes[2]},
                                  given->filters,
                                  (given->normalizes_integers ? 0 : READS_INTEGERS) |
                                      (given->normalizes_coordinates ? NORMALIZES_COORDINATES : 0) |
                                      (given->converts_srgb ? CONVERTS_SRGB : 0) |
                                      (given->filters_levels_exactly ? FILTERS_LEVELS_EXACTLY : 0) |
                                      (given->joins_cube_faces ? JOINS_CUBE_FACES : 0),
                                  given->anisotropy,
                                  given->filters_levels,
                                  given->level_bias,
                                  given->least_level,
                                  given->most_level};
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
    return resource_of(given, &resource) ?: require(wanted) ?: sampling_of(wanted, &resource, &sampling) ?: cuTexObjectCreate(texture, &resource, &sampling, view);
}

static enum status create_surface(void **surface, const struct runtime_resource *given)
{
    struct resource resource;
    return resource_of(given, &resource) ?: cuSurfObjectCreate(surface, &resource);
}

static enum status recall_resource(enum status (*ask)(struct resource *, void *), struct runtime_resource *out,
                                   void *handle)
{
    struct resource resource;
    return ask(&resource, handle)
               ?: GIVE(out, ((struct runtime_resource){resource.kind, resource.object, channels_of(resource.element),
                                                       resource.width, resource.height, resource.pitch}));
}

static enum status recall_sampling(struct runtime_sampling *out, void *texture)
{
    struct sampling is;
    enum status status = require(out) ?: cuTexObjectGetTextureDesc(&is, texture);
    if (status != STATUS_OK)
        return status;
    *out = (struct runtime_sampling){{is.address_modes[0], is.address_modes[1], is.address_modes[2]},
                                     is.filters,
                                     !(is.flags & READS_INTEGERS),
                                     (is.flags & CONVERTS_SRGB) != 0,
                                     {is.border[0], is.border[1], is.border[2], is.border[3]},
                                     (is.flags & NORMALIZES_COORDINATES) != 0,
                                     is.anisotropy,
                                     is.filters_levels,
                                     is.level_bias,
                                     is.least_level,
                                     is.most_level,
                                     (is.flags & FILTERS_LEVELS_EXACTLY) != 0,
                                     (is.flags & JOINS_CUBE_FACES) != 0};
    return STATUS_OK;
}

static enum status count_texels(size_t *texels, const struct channels *channels, int device)
{
    struct element element;
    return element_of(channels, &element)
               ?: cuDeviceGetTexture1DLinearMaxWidth(texels, element.format, element.channels, device);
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
