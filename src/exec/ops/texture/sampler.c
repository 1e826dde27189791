#include "exec/ops/texture/sampler.h"

#include "exec/ops/lanes/half.h"

enum { FRACTIONS = 256 };

/* Along one axis: the texel at or before each lane's position and the next, and how far towards that it lies. */
struct axis {
    s32 index[2][WARP_SIZE];
    u32 outside[2]; /* lanes */
    float weight[2][WARP_SIZE];
};

struct opened_level {
    struct texture_level extent;
    const u8 *whole; /* its first texel, if all are known to be in memory */
};

/* Opens a level, and checks its pages unless there are so many that it is quicker to check each texel that is read.
 * False if the level is unsound. */
ALWAYS_INLINE bool open_level(const struct sampling *sampling, unsigned index, struct opened_level *level)
{
    const struct texture_level *extent = &level->extent;
    if (!texture_object_level(&sampling->object, index, &level->extent))
        return false;
    wide_u64 bytes = (wide_u64)((u64)extent->slices * extent->height - 1) * extent->row_pitch +
                     (u64)extent->width * sampling->object.texel_bytes;
    level->whole = bytes <= WARP_SIZE * PAGE_BYTES
                       ? address_translate_range(sampling->memory, extent->address, (u64)bytes, false)
                       : NULL;
    return true;
}

/* What happens outside the texture along an axis. Only normalized coordinates can repeat. */
ALWAYS_INLINE enum address_mode mode_of(const struct sampling *sampling, unsigned axis)
{
    enum address_mode mode = sampling->object.stored->address_modes[axis];
    if (sampling->object.flags & TEXTURE_IS_BUFFER)
        return ADDRESS_BORDER;
    bool may_repeat = sampling->object.flags & TEXTURE_NORMALIZED_COORDINATES && !sampling->has_whole_coordinates;
    return sampling->is_cube_face || (mode != ADDRESS_BORDER && !may_repeat) ? ADDRESS_CLAMP : mode;
}

/* Turns the coordinates along an axis into indices of texels, and weights if it filters. `period` is 0 unless they
 * repeat. */
ALWAYS_INLINE void find_positions(const struct sampling *sampling, unsigned axis, s32 size, s32 period, bool filters,
                                  struct axis *restrict found)
{
    static const u32 no_offsets[WARP_SIZE];
    const u32 *coordinates = sampling->coordinates[axis];
    const u32 *offsets = sampling->offsets[axis] ? sampling->offsets[axis] : no_offsets;
    if (sampling->has_whole_coordinates) {
        FOR_EACH_LANE(lane)
            found->index[0][lane] = (s32)(coordinates[lane] + offsets[lane]);
        return;
    }
    bool is_normalized = sampling->object.flags & TEXTURE_NORMALIZED_COORDINATES || sampling->is_cube_face;
    float scale = is_normalized ? (float)size : 1, positions[WARP_SIZE];
    FOR_EACH_LANE(lane)
        positions[lane] = float_of_bits(coordinates[lane]) * scale + (float)(s32)offsets[lane];
    if (period)
        FOR_EACH_LANE(lane)
            positions[lane] -= __builtin_floorf(positions[lane] / (float)period) * (float)period;
    FOR_EACH_LANE(lane) {
        float position = isnan(positions[lane]) ? 0 : positions[lane];
        position = position < -2 ? -2 : MIN(0x1p30F, position);
        positions[lane] = position - (filters ? 0.5F : 0);
        found->index[0][lane] = (s32)__builtin_floorf(positions[lane]);
    }
    if (filters)
        FOR_EACH_LANE(lane) {
            float fraction = positions[lane] - (float)found->index[0][lane];
            found->weight[1][lane] = (float)(s32)(fraction * FRACTIONS + 0.5F) * (1.0F / FRACTIONS);
            found->weight[0][lane] = 1 - found->weight[1][lane];
            found->index[1][lane] = found->index[0][lane] + 1;
        }
}

/* Finds the texels along an axis, and brings them inside the texture as its address mode says. */
ALWAYS_INLINE void place_on_axis(const struct sampling *sampling, unsigned axis, s32 size, bool filters,
                                 struct axis *found)
{
    enum address_mode mode = mode_of(sampling, axis);
    s32 period = 0;
    if (mode == ADDRESS_WRAP)
        period = size;
    else if (mode == ADDRESS_MIRROR)
        period = 2 * size;
    find_positions(sampling, axis, size, period, filters, found);
    for (unsigned side = 0; side <= filters; side++) {
        s32 *index = found->index[side];
        u32 outside = 0;
        if (period)
            FOR_EACH_LANE(lane) {
                s32 past_end = index[lane] >= period ? -period : 0;
                s32 within = index[lane] + (index[lane] < 0 ? period : past_end);
                index[lane] = within < size ? within : period - 1 - within;
            }
        if (mode == ADDRESS_BORDER)
            FOR_EACH_LANE(lane)
                outside |= lane_bits[lane] & predicate_bits((u32)index[lane] >= (u32)size);
        found->outside[side] = outside;
        FOR_EACH_LANE(lane)
            index[lane] = MAX(0, MIN(index[lane], size - 1));
    }
}

ALWAYS_INLINE void read_texel(lane_texels words, unsigned lane, const u8 *place, unsigned bytes)
{
    words[0][lane] = (u32)read_element(place, MIN(bytes, 4));
    for (unsigned word = 1; word < bytes / 4; word++)
        words[word][lane] = ((const u32 *)place)[word];
}

/* Each texel's bytes, as words. Every lane's address is inside the level, so none need be left out of a whole one. */
ALWAYS_INLINE bool read_words(const struct address_space *memory, const struct opened_level *level,
                              const u64 *addresses, u32 mask, lane_texels words, unsigned bytes)
{
    if (level->whole) {
        FOR_EACH_LANE(lane)
            read_texel(words, lane, level->whole + (addresses[lane] - level->extent.address), bytes);
        return true;
    }
    FOR_EACH_BIT(lane, mask) {
        const u8 *place = translate_range(memory, addresses[lane], bytes);
        if (!place)
            return false;
        read_texel(words, lane, place, bytes);
    }
    return true;
}

/* Calls read_words with a constant size, so that each size gets its own loop. */
ALWAYS_INLINE bool read_words_of_size(const struct address_space *memory, const struct opened_level *level,
                                      const u64 *addresses, u32 mask, lane_texels words, unsigned bytes)
{
    switch (bytes) {
    case 1: return read_words(memory, level, addresses, mask, words, 1);
    case 2: return read_words(memory, level, addresses, mask, words, 2);
    case 4: return read_words(memory, level, addresses, mask, words, 4);
    case 8: return read_words(memory, level, addresses, mask, words, 8);
    default: return read_words(memory, level, addresses, mask, words, 16);
    }
}

static float from_srgb(float value)
{
    return value <= 0.04045F ? value / 12.92F : (float)pow((value + 0.055) / 1.055, 2.4);
}

/* Takes one channel out of the texels' words, as an integer or a float. */
ALWAYS_INLINE void decode_channel(const struct texture_object *object, unsigned channel, lane_texels words,
                                  u32 *restrict values)
{
    unsigned bits = 8 * object->channel_bytes, start = channel * bits;
    u32 sign = object->kind == TEXEL_SIGNED ? (u32)bit_at(bits - 1) : 0, keep = (u32)low_bits(bits);
    FOR_EACH_LANE(lane)
        values[lane] = ((words[start / 32][lane] >> start % 32 & keep) ^ sign) - sign;
    if (bits == 32 || !reads_as_floats(object))
        return;
    float most = (float)(keep - sign);
    if (object->kind == TEXEL_FLOAT)
        FOR_EACH_LANE(lane)
            values[lane] = bits_of_float(half_to_float(values[lane]));
    else
        FOR_EACH_LANE(lane)
            values[lane] = bits_of_float(MAX((float)(s32)values[lane] / most, -1.0F));
    if (object->flags & TEXTURE_SRGB && object->kind == TEXEL_UNSIGNED && channel < CHANNELS - 1)
        FOR_EACH_LANE(lane)
            values[lane] = bits_of_float(from_srgb(float_of_bits(values[lane])));
}

/* Reads one corner of the footprint: bit i of `corner` picks the side along axis i. False if a texel is not in memory.
 */
ALWAYS_INLINE bool read_corner(struct sampling *sampling, const struct opened_level *opened, const struct axis *axes,
                               unsigned corner, u32 mask, lane_texels texels)
{
    const struct texture_object *object = &sampling->object;
    const struct texture_level *level = &opened->extent;
    u32 bytes = object->texel_bytes, outside = 0;
    u64 addresses[WARP_SIZE], slice_bytes = (u64)level->row_pitch * level->height;
    FOR_EACH_LANE(lane)
        addresses[lane] = level->address + (u64)(u32)axes[0].index[corner & 1][lane] * bytes;
    if (sampling->axes > 1)
        FOR_EACH_LANE(lane)
            addresses[lane] += (u64)(u32)axes[1].index[corner >> 1 & 1][lane] * level->row_pitch;
    const u32 *slices = sampling->axes > 2 ? (const u32 *)axes[2].index[corner >> 2] : sampling->layers;
    if (slices)
        FOR_EACH_LANE(lane)
            addresses[lane] += MIN(slices[lane], level->slices - 1) * slice_bytes;
    for (unsigned axis = 0; axis < sampling->axes; axis++)
        outside |= axes[axis].outside[corner >> axis & 1];
    mask &= ~outside;

    if (sampling->rounds && sampling->round_count < MAX_ACCESS_ROUNDS) {
        struct access *round = &sampling->rounds[sampling->round_count++];
        *round = (struct access){.global_lanes = mask, .bytes = bytes};
        memcpy(round->addresses, addresses, sizeof addresses);
    }
    lane_texels words;
    if (!read_words_of_size(sampling->memory, opened, addresses, mask, words, bytes))
        return false;
    for (unsigned channel = 0; channel < object->channels; channel++) {
        decode_channel(object, channel, words, texels[channel]);
        if (outside)
            broadcast(texels[channel], object->flags & TEXTURE_IS_BUFFER ? 0 : object->stored->border[channel],
                      outside);
    }
    return true;
}

/* A texel of no weight does not count, even if it is infinite. */
ALWAYS_INLINE void add_weighted(const struct sampling *sampling, const struct axis *axes, unsigned corner,
                                lane_texels texels, lane_texels sums)
{
    float weights[WARP_SIZE];
    FOR_EACH_LANE(lane)
        weights[lane] = axes[0].weight[corner & 1][lane];
    for (unsigned axis = 1; axis < sampling->axes; axis++)
        FOR_EACH_LANE(lane)
            weights[lane] *= axes[axis].weight[corner >> axis & 1][lane];
    for (unsigned channel = 0; channel < sampling->object.channels; channel++)
        FOR_EACH_LANE(lane) {
            float part = weights[lane] * float_of_bits(texels[channel][lane] & predicate_bits(weights[lane] != 0));
            put_float(sums[channel], lane, float_of_bits(sums[channel][lane]) + part);
        }
}

/* The channels that a texture lacks read as opaque black. */
ALWAYS_INLINE void fill_missing_channels(const struct texture_object *object, lane_texels texels)
{
    for (unsigned channel = object->channels; channel < CHANNELS; channel++) {
        u32 one = reads_as_floats(object) ? bits_of_float(1) : 1;
        u32 value = channel == CHANNELS - 1 ? one : 0;
        FOR_EACH_LANE(lane)
            texels[channel][lane] = value;
    }
}

ALWAYS_INLINE bool sample(struct sampling *sampling, unsigned level_index, u32 mask, lane_texels result)
{
    /* tld4 goes round anticlockwise from the lower left, where y is greater. */
    static const unsigned gathered_place[] = {3, 2, 0, 1};
    const struct texture_object *object = &sampling->object;
    struct opened_level level;
    if (!open_level(sampling, level_index, &level))
        return false;
    bool gathers = sampling->gathered_channel >= 0;
    bool filters = gathers || (object->flags & TEXTURE_FILTERS && !(object->flags & TEXTURE_IS_BUFFER) &&
                               reads_as_floats(object) && !sampling->has_whole_coordinates);
    struct axis axes[3];
    const u32 sizes[] = {level.extent.width, level.extent.height, level.extent.slices};
    for (unsigned axis = 0; axis < sampling->axes; axis++)
        place_on_axis(sampling, axis, (s32)sizes[axis], filters, &axes[axis]);

    /* Programs often filter at texels' centres. The far corners then add nothing, though the hardware reads them. */
    unsigned weightless = 0;
    for (unsigned axis = 0; filters && !gathers && !sampling->rounds && level.whole && axis < sampling->axes; axis++)
        weightless |= (unsigned)!(mask & ~lanes_equal_to((const u32 *)axes[axis].weight[1], 0)) << axis;

    lane_texels texels;
    fill_missing_channels(object, gathers ? texels : result);
    if (filters)
        memset(result, 0, object->channels * sizeof result[0]);
    for (unsigned corner = 0; corner < 1U << (filters ? sampling->axes : 0); corner++) {
        if (corner & weightless)
            continue;
        if (!read_corner(sampling, &level, axes, corner, mask, filters ? texels : result))
            return false;
        if (gathers)
            copy_slot(result[gathered_place[corner]], texels[sampling->gathered_channel]);
        else if (filters)
            add_weighted(sampling, axes, corner, texels, result);
    }
    return true;
}

#define DEFINE_SAMPLER(name, attributes)                                                                 \
    attributes static bool name(struct sampling *sampling, unsigned level, u32 mask, lane_texels result) \
    {                                                                                                    \
        return sample(sampling, level, mask, result);                                                    \
    }
DEFINE_SAMPLER(sample_portable, )
DEFINE_SAMPLER(sample_avx2, TARGET_AVX2)

bool sample_level(struct sampling *sampling, unsigned level, u32 mask, enum simd_level simd, lane_texels result)
{
    return (simd == SIMD_PORTABLE ? sample_portable : sample_avx2)(sampling, level, mask, result);
}
