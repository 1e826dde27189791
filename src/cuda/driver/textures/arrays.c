#include "cuda/driver/textures/arrays.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/memory/memory.h"
#include "cuda/driver/streams/capture.h"
#include "protocol/texture.h"

enum { CUBE_FACES = 6, ARRAY_FLAGS = ARRAY_LAYERED | ARRAY_SURFACE | ARRAY_CUBE | ARRAY_GATHER };

enum status check_element(struct element element)
{
    if (!format_bytes(element.format))
        return element.format > FORMAT_FLOAT ? unsupported("a compressed, planar or packed texel format")
                                             : STATUS_INVALID_VALUE;
    return require(element.channels == 1 || element.channels == 2 || element.channels == 4);
}

/* Whether an array is three-dimensional: its depth counts neither layers nor a cube's faces. */
static bool has_slices_in_z(const struct array_shape *shape)
{
    return shape->size.z && !(shape->flags & (ARRAY_LAYERED | ARRAY_CUBE));
}

/* Succeeds if an array can have this size, type and flags. */
static enum status check_shape(const struct array_shape *shape)
{
    if (!shape)
        return STATUS_INVALID_VALUE;
    if (shape->flags & ~(unsigned)ARRAY_FLAGS)
        return unsupported("an array that is sparse, mapped later or shared with graphics");
    struct triple size = shape->size;
    bool is_layered = shape->flags & ARRAY_LAYERED;
    bool possible = size.x <= MAX_TEXTURE_WIDTH && size.y <= MAX_TEXTURE_HEIGHT;
    if (has_slices_in_z(shape))
        possible = size.y && MAX(MAX(size.x, size.y), size.z) <= MAX_TEXTURE_3D;
    else if (shape->flags & (ARRAY_LAYERED | ARRAY_CUBE))
        possible = MAX(size.x, size.y) <= MAX_TEXTURE_SIDE && size.z - 1 < MAX_TEXTURE_LAYERS;
    if (shape->flags & ARRAY_CUBE)
        possible &= size.x == size.y && (is_layered ? size.z % CUBE_FACES == 0 : size.z == CUBE_FACES);
    return check_element(shape->element) ?: require(size.x && possible);
}

static enum status create(void **handle, struct array_shape shape, bool is_level)
{
    struct array array = {.shape = shape,
                          .start = NULL,
                          .pitch = round_up(shape.size.x * element_bytes(shape.element), TEXTURE_PITCH_ALIGNMENT),
                          .rows = MAX(shape.size.y, 1),
                          .slices = MAX(shape.size.z, 1),
                          .is_level = is_level};
    RETURN_IF_ERROR(capture_check_unsafe_call());
    RETURN_IF_ERROR(memory_allocate((void **)&array.start, array.pitch * array.rows * array.slices, MEMORY_DEVICE, 0));
    return require_memory(object_create(handle, OBJECT_ARRAY, &array, sizeof array));
}

/* Frees an array. A mipmap's level can be freed only by its mipmap, which passes `is_level`. */
static enum status destroy(void *handle, bool is_level)
{
    const struct array *array = object_find(handle, OBJECT_ARRAY);
    if (!array)
        return STATUS_INVALID_HANDLE;
    if (array->is_level != is_level)
        return STATUS_INVALID_VALUE;
    enum status status = memory_free_when_idle(array->start, MEMORY_DEVICE);
    object_destroy(handle);
    return status;
}

/* Creates an array for the program. */
static enum status create_array(void **handle, const struct array_shape *shape)
{
    RETURN_IF_ERROR(require(handle));
    RETURN_IF_ERROR(check_shape(shape));
    return create(handle, *shape, false);
}

static enum status describe(struct array_shape *shape, const void *handle)
{
    const struct array *array = object_find(handle, OBJECT_ARRAY);
    return array ? SET_OUTPUT(shape, array->shape) : STATUS_INVALID_HANDLE;
}

/* CUDA_ARRAY_DESCRIPTOR */
struct flat_shape {
    size_t width, height;
    struct element element;
};

static enum status describe_flat(struct flat_shape *flat, const void *handle)
{
    struct array_shape shape;
    RETURN_IF_ERROR(describe(&shape, handle));
    RETURN_IF_ERROR(require(!shape.size.z));
    return SET_OUTPUT(flat,
                      ((struct flat_shape){.width = shape.size.x, .height = shape.size.y, .element = shape.element}));
}

static enum status destroy_mipmap(void *handle)
{
    struct mipmap *mipmap = object_find(handle, OBJECT_MIPMAP);
    if (!mipmap)
        return STATUS_INVALID_HANDLE;
    FOR_EACH_ITEM(level, &mipmap->levels)
        destroy(*level, true);
    free(mipmap->levels.items);
    object_destroy(handle);
    return STATUS_OK;
}

/* The size of a side at the next level of a mipmap. */
static uint64_t halve(uint64_t size)
{
    return size > 1 ? size / 2 : size;
}

/* Creates a mipmap with this many levels, or as many as its size allows. */
static enum status create_mipmap(void **handle, const struct array_shape *largest, unsigned levels)
{
    RETURN_IF_ERROR(require(handle));
    RETURN_IF_ERROR(check_shape(largest));
    struct array_shape shape = *largest;
    struct mipmap *mipmap = object_create(handle, OBJECT_MIPMAP, &(struct mipmap){0}, sizeof *mipmap);
    enum status status = mipmap ? STATUS_OK : STATUS_OUT_OF_MEMORY;
    for (bool more = true; more && status == STATUS_OK;) {
        void *level = NULL;
        struct triple size = shape.size;
        status = create(&level, shape, true);
        if (status == STATUS_OK)
            status = require_memory(LIST_APPEND(&mipmap->levels, level));
        shape.size = (struct triple){halve(size.x), halve(size.y), has_slices_in_z(&shape) ? halve(size.z) : size.z};
        more = mipmap->levels.count < MIN(levels, MAX_TEXTURE_LEVELS) &&
               (size.x > 1 || size.y > 1 || size.z != shape.size.z);
    }
    if (status != STATUS_OK)
        destroy_mipmap(*handle);
    return status;
}

static enum status get_level(void **array, const void *handle, unsigned level)
{
    const struct mipmap *mipmap = object_find(handle, OBJECT_MIPMAP);
    if (!mipmap)
        return STATUS_INVALID_HANDLE;
    return require(level < mipmap->levels.count) ?: SET_OUTPUT(array, mipmap->levels.items[level]);
}

ENTRY(cuArray3DCreate_v2, (void **array, const struct array_shape *shape), create_array(array, shape))
ENTRY(cuArrayCreate_v2, (void **array, const struct flat_shape *flat),
      require(flat)
          ?: cuArray3DCreate_v2(array,
                                &(struct array_shape){.size = {flat->width, flat->height}, .element = flat->element}))
ENTRY(cuArray3DGetDescriptor_v2, (struct array_shape * shape, const void *array), describe(shape, array))
ENTRY(cuArrayGetDescriptor_v2, (struct flat_shape * flat, const void *array), describe_flat(flat, array))
ENTRY(cuArrayDestroy, (void *array), array ? destroy(array, false) : STATUS_OK)
ENTRY(cuMipmappedArrayCreate, (void **mipmap, const struct array_shape *shape, unsigned levels),
      create_mipmap(mipmap, shape, levels))
ENTRY(cuMipmappedArrayGetLevel, (void **array, const void *mipmap, unsigned level), get_level(array, mipmap, level))
ENTRY(cuMipmappedArrayDestroy, (void *mipmap), mipmap ? destroy_mipmap(mipmap) : STATUS_OK)
