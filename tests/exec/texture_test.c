/* Expected values follow the formulas of the CUDA programming guide's appendix on texture fetching. */
#include "protocol/texture.h"
#include "support/evaluate.h"

#include <math.h>

enum { THREADS = 40 };

struct texture {
    uint64_t handle;
    struct texture_descriptor *descriptor;
    void *texels[MAX_TEXTURE_LEVELS];
};

static void add_level(struct rig *rig, struct texture *texture, struct extent size)
{
    struct texture_descriptor *descriptor = texture->descriptor;
    uint32_t pitch = size.x * descriptor->channels * descriptor->channel_bytes;
    struct buffer texels = rig_buffer(rig, (size_t)pitch * size.y * size.z);
    texture->texels[descriptor->level_count] = texels.words;
    descriptor->levels[descriptor->level_count++] =
        (struct texture_level){texels.address, pitch, size.x, size.y, size.z};
}

static struct texture make_texture(struct rig *rig, struct texture_descriptor head, struct extent size)
{
    struct buffer buffer = rig_buffer(rig, 2 * (size_t)TEXTURE_DESCRIPTOR_ALIGNMENT);
    uint64_t handle = round_up(buffer.address, TEXTURE_DESCRIPTOR_ALIGNMENT);
    struct texture texture = {handle, (struct texture_descriptor *)((char *)buffer.words + (handle - buffer.address))};
    *texture.descriptor = head;
    texture.descriptor->magic = head.magic ? head.magic : TEXTURE_MAGIC;
    add_level(rig, &texture, size);
    return texture;
}

/* Texel i of the first level holds `first + i`. */
static struct texture counting_floats(struct rig *rig, unsigned flags, struct extent size, float first)
{
    struct texture texture = make_texture(
        rig, (struct texture_descriptor){.flags = (uint16_t)flags, TEXEL_FLOAT, 4, 1, .most_level = 99}, size);
    for (uint64_t i = 0; i < extent_volume(size); i++)
        ((float *)texture.texels[0])[i] = first + (float)i;
    return texture;
}

union quad {
    float f[4];
    uint32_t u[4];
};

/* Each thread's quad is in %f0-3 when the instructions start, and is replaced by %f4-7. The handle is in %in. */
static enum status try_on(struct rig *rig, uint64_t handle, const char *instructions, union quad *quads, uint32_t count)
{
    struct buffer out = rig_buffer(rig, count * sizeof *quads);
    memcpy(out.words, quads, count * sizeof *quads);
    const char *body = test_format("mad.wide.u32 %%d0, %%i, 16, %%out; ld.v4.f32 {%%f0, %%f1, %%f2, %%f3}, [%%d0]; %s;"
                                   "st.v4.f32 [%%d0], {%%f4, %%f5, %%f6, %%f7};",
                                   instructions);
    enum status status = rig_run(rig, kernel_text("", body), SHAPE(1, count), out.address, handle);
    memcpy(quads, out.words, count * sizeof *quads);
    return status;
}

#define RESULT "{%f4, %f5, %f6, %f7}"

static union quad run_one(struct rig *rig, struct texture texture, const char *instructions)
{
    union quad quad = {0};
    test_case("%s", instructions);
    CHECK_OK(rig, try_on(rig, texture.handle, instructions, &quad, 1));
    return quad;
}

#define CHECK_NEAR(actual, expected) CHECK_BETWEEN(actual, (expected)-1e-4, (expected) + 1e-4)

/* Negative for the border. */
static int addressed(enum address_mode mode, int index, int size)
{
    int folded = (index % (2 * size) + 2 * size) % (2 * size);
    return mode == ADDRESS_WRAP     ? folded % size
           : mode == ADDRESS_MIRROR ? MIN(folded, 2 * size - 1 - folded)
           : mode == ADDRESS_CLAMP  ? MAX(0, MIN(index, size - 1))
           : index < size           ? index
                                    : -1;
}

static double expected_sample(const struct texture *texture, unsigned axes, const float *at, const int *offsets)
{
    const struct texture_descriptor *descriptor = texture->descriptor;
    const int sizes[] = {(int)descriptor->levels[0].width, (int)descriptor->levels[0].height,
                         (int)descriptor->levels[0].slices};
    bool filters = descriptor->flags & TEXTURE_FILTERS,
         is_normalized = descriptor->flags & TEXTURE_NORMALIZED_COORDINATES;
    double sum = 0;
    for (unsigned corner = 0; corner < (filters ? 1U << axes : 1); corner++) {
        double weight = 1;
        int texel = 0;
        for (unsigned axis = axes; axis-- > 0;) {
            enum address_mode mode = descriptor->address_modes[axis];
            double x = (double)at[axis] * (is_normalized ? sizes[axis] : 1) + offsets[axis] - (filters ? 0.5 : 0);
            double fraction = floor((x - floor(x)) * 256 + 0.5) / 256;
            int side = corner >> axis & 1;
            int index = addressed(is_normalized || mode == ADDRESS_BORDER ? mode : ADDRESS_CLAMP, (int)floor(x) + side,
                                  sizes[axis]);
            weight *= !filters ? 1 : side ? fraction : 1 - fraction;
            texel = texel < 0 || index < 0 ? -1 : texel * sizes[axis] + index;
        }
        sum += weight * (texel < 0 ? -5 : ((const float *)texture->texels[0])[texel]);
    }
    return sum;
}

TEST(texture, fetches_follow_every_address_mode_and_filter_in_each_dimension)
{
    static const char *const fetches[] = {
        "tex.1d.v4.f32.f32 " RESULT ", [%in, {%f0}], {-3}", "tex.2d.v4.f32.f32 " RESULT ", [%in, {%f0, %f1}], {-3, 0}",
        "tex.base.3d.v4.f32.f32 " RESULT ", [%in, {%f0, %f1, %f2, %f2}], {-3, 0, 2, 0}"};
    struct evaluator levels = evaluator_open();
    struct rig *timed = rig_open(SMALL_GPU, TIMED);
    for (unsigned round = 0; round < 144; round++) {
        struct rig *rig = round / 48 < 2 ? levels.rigs[round / 48 % levels.count] : timed;
        unsigned axes = round % 3 + 1,
                 flags = (round / 3 % 2 ? TEXTURE_FILTERS : 0) | (round / 6 % 2 ? TEXTURE_NORMALIZED_COORDINATES : 0);
        struct texture texture = counting_floats(rig, flags, (struct extent){7, axes > 1 ? 4 : 1, axes > 2 ? 3 : 1}, 1);
        texture.descriptor->border[0] = (union quad){{-5}}.u[0];
        for (unsigned axis = 0; axis < 3; axis++)
            texture.descriptor->address_modes[axis] = (round / 12 + axis) % 4;
        union quad at[THREADS], got[THREADS];
        for (unsigned i = 0; i < 4 * THREADS; i++)
            got[i / 4].f[i % 4] = at[i / 4].f[i % 4] =
                ((float)(test_random() % 5120) / 1024 - 2) * (flags & TEXTURE_NORMALIZED_COORDINATES ? 1 : 4);
        test_case("round %u", round);
        CHECK_OK(rig, try_on(rig, texture.handle, fetches[axes - 1], got, THREADS));
        for (unsigned i = 0; i < THREADS; i++)
            CHECK_NEAR(got[i].f[0], expected_sample(&texture, axes, at[i].f, (const int[]){-3, 0, 2}));
    }
}

TEST(texture, texels_are_read_as_their_format_says)
{
    struct rig *rig = rig_open(SMALL_GPU, ONE_THREAD);
    struct texture texture =
        make_texture(rig, (struct texture_descriptor){.kind = TEXEL_SIGNED, 1, 4}, (struct extent){4, 1, 1});
    struct texture_descriptor *descriptor = texture.descriptor;
    const char *first = "tex.1d.v4.f32.f32 " RESULT ", [%in, {0.5}]";
    memcpy(texture.texels[0], (uint8_t[]){0x80, 0x3c, 0xff, 0xc1}, 4);
    CHECK(memcmp(run_one(rig, texture, first).u, (int32_t[]){-128, 60, -1, -63}, 16) == 0);
    descriptor->flags = TEXTURE_NORMALIZES_INTEGERS;
    CHECK(memcmp(run_one(rig, texture, first).u, (union quad){{-1, 60 / 127.0F, -1 / 127.0F, -63 / 127.0F}}.u, 16) ==
          0);
    descriptor->kind = TEXEL_UNSIGNED;
    CHECK_NEAR(run_one(rig, texture, first).f[0], 128 / 255.0);
    descriptor->flags |= TEXTURE_SRGB;
    CHECK_NEAR(run_one(rig, texture, first).f[0], 0.215861);
    CHECK_NEAR(run_one(rig, texture, first).f[3], 193 / 255.0);
    descriptor->kind = TEXEL_FLOAT, descriptor->channels = descriptor->channel_bytes = 2;
    CHECK_NEAR(run_one(rig, texture, first).f[0], 1.125);
    union quad halves =
        run_one(rig, texture, "tex.1d.v2.f16x2.s32 {%f4, %f5}|%p0, [%in, {0}]; selp.b32 %f6, 7, 8, %p0");
    CHECK_EQ(halves.u[0], 0xc1ff3c80);
    CHECK_EQ(halves.u[2], 7);
}

TEST(texture, layers_faces_buffers_and_gathers_pick_their_texels)
{
    static const struct {
        const char *fetch;
        unsigned flags;
        float expected;
    } cases[] = {
        {"tex.a2d.v4.f32.f32 " RESULT ", [%in, {2, 1.5, 0.5, 0}]", TEXTURE_IS_LAYERED, 9},
        {"tex.a2d.v4.f32.s32 " RESULT ", [%in, {99, 1, 1, 0}]", TEXTURE_IS_LAYERED, 47},
        {"tex.a1d.v4.f32.f32 " RESULT ", [%in, {1, 1.5}]", TEXTURE_IS_LAYERED, 5},
        {"tex.cube.v4.f32.f32 " RESULT ", [%in, {2.0, 1.0, -1.0, 0}]", TEXTURE_IS_CUBE, 1},
        {"tex.cube.v4.f32.f32 " RESULT ", [%in, {-2.0, -1.0, -1.0, 0}]", TEXTURE_IS_CUBE, 4 + 2},
        {"tex.cube.v4.f32.f32 " RESULT ", [%in, {1.0, 2.0, -1.0, 0}]", TEXTURE_IS_CUBE, 8 + 1},
        {"tex.cube.v4.f32.f32 " RESULT ", [%in, {-1.0, -2.0, -1.0, 0}]", TEXTURE_IS_CUBE, 12 + 2},
        {"tex.cube.v4.f32.f32 " RESULT ", [%in, {1.0, 1.0, 2.0, 0}]", TEXTURE_IS_CUBE, 16 + 1},
        {"tex.acube.v4.f32.f32 " RESULT ", [%in, {1, 1.0, -1.0, -2.0}]", TEXTURE_IS_CUBE | TEXTURE_IS_LAYERED,
         24 + 20 + 2},
        {"tex.1d.v4.f32.s32 " RESULT ", [%in, {1}]", TEXTURE_IS_BUFFER, 1},
        {"tex.1d.v4.f32.s32 " RESULT ", [%in, {2}]", TEXTURE_IS_BUFFER, 0},
    };
    FOR_EACH_ENGINE(rig) {
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            CHECK_NEAR(
                run_one(rig, counting_floats(rig, cases[i].flags, (struct extent){2, 2, 12}, 0), cases[i].fetch).f[0],
                cases[i].expected);
        union quad gathered = run_one(rig, counting_floats(rig, 0, (struct extent){4, 4, 1}, 0),
                                      "tld4.r.2d.v4.f32.f32 " RESULT ", [%in, {2.0, 1.0}]");
        CHECK(memcmp(gathered.u, (union quad){{5, 6, 2, 1}}.u, 16) == 0);
    }
}

TEST(texture, a_mipmaps_level_is_given_or_follows_from_the_gradients)
{
    FOR_EACH_ENGINE(rig) {
        struct texture texture = counting_floats(rig, TEXTURE_NORMALIZED_COORDINATES, (struct extent){8, 8, 1}, 0);
        for (uint32_t level = 1; level < 4; level++) {
            add_level(rig, &texture, (struct extent){8 >> level, 8 >> level, 1});
            *(float *)texture.texels[level] = 100 * (float)level;
        }
        union quad levels[] = {{{0, 1.25F}}, {{0, 9}}, {{0, 1.75F}}, {{0, -1}}};
        const char *at_level = "tex.level.2d.v4.f32.f32 " RESULT ", [%in, {%f0, %f0}], %f1";
        CHECK_OK(rig, try_on(rig, texture.handle, at_level, levels, 4));
        for (unsigned i = 0; i < 4; i++)
            CHECK_NEAR(levels[i].f[0], ((const float[]){100, 300, 200, 0})[i]);
        CHECK_NEAR(
            run_one(rig, texture, "tex.grad.2d.v4.f32.f32 " RESULT ", [%in, {0.0, 0.0}], {0.3, 0.4}, {0.1, 0.0}").f[0],
            200);
        texture.descriptor->flags |= TEXTURE_FILTERS_LEVELS;
        texture.descriptor->level_bias = 1.25F;
        CHECK_NEAR(run_one(rig, texture, at_level).f[0], 125);
        union quad sizes = run_one(
            rig, texture,
            "txq.width.b32 %f4, [%in]; txq.level.height.b32 %f5, [%in], 2; txq.num_mipmap_levels.b32 %f6, [%in];"
            "istypep.texref %p0, %in; istypep.surfref %p1, %in; selp.b32 %f7, 1, 0, %p0; @%p1 mov.b32 %f7, 0");
        CHECK(memcmp(sizes.u, (uint32_t[]){8, 2, 4, 1}, 16) == 0);
    }
}

TEST(texture, each_lane_may_have_its_own_texture_and_fetches_go_through_the_l1)
{
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    struct texture textures[] = {counting_floats(rig, 0, (struct extent){8, 1, 1}, 10),
                                 counting_floats(rig, 0, (struct extent){8, 1, 1}, 20)};
    union quad quads[THREADS];
    for (unsigned i = 0; i < THREADS; i++)
        memcpy(&quads[i], (uint64_t[]){textures[i % 3 % 2].handle, i % 8}, 16);
    CHECK_OK(rig,
             try_on(rig, 0, "mov.b64 %d1, {%f0, %f1}; tex.1d.v4.f32.s32 " RESULT ", [%d1, {%f2}]", quads, THREADS));
    for (unsigned i = 0; i < THREADS; i++)
        CHECK_NEAR(quads[i].f[0], 10 + 10 * (i % 3 % 2) + i % 8);
    union quad clocks =
        run_one(rig, textures[0],
                "tex.1d.v4.f32.s32 " RESULT ", [%in, {0}]; and.b32 %r3, %f4, 0; mov.u32 %r4, %clock;"
                "tex.1d.v4.f32.s32 " RESULT ", [%in, {%r3}]; and.b32 %r3, %f4, 0; sub.u32 %f4, %clock, %r4");
    CHECK_EQ(rig_record(rig, 0)->counters.l1_read_hits, 1);
    CHECK_BETWEEN(clocks.u[0], 32 + 60, 32 + 60 + 12);
}

TEST(texture, no_damage_to_a_descriptor_harms_the_simulator)
{
    unsigned faults = 0;
    for (unsigned round = 0; round < 150; round++) {
        struct rig *rig = rig_open(SMALL_GPU, round % 8 ? ONE_THREAD : TIMED);
        struct texture texture = counting_floats(rig, round, (struct extent){4, 4, 4}, 0);
        ((uint8_t *)texture.descriptor)[test_random() % 72] = (uint8_t)test_random();
        union quad quads[THREADS];
        for (unsigned i = 0; i < 4 * THREADS; i++)
            quads[i / 4].u[i % 4] = (uint32_t)test_random();
        enum status status =
            try_on(rig, texture.handle,
                   "tex.level.3d.v4.f32.f32 " RESULT ", [%in, {%f0, %f1, %f2, 0}], %f3, {%f1, %f2, %f3, 0};"
                   "st.u8 [%in+1], 0x73; st.u16 [%in+2], 0x7275; sust.b.2d.b32.clamp [%in, {0, %f1}], 0",
                   quads, 32);
        CHECK(status == STATUS_OK || status == STATUS_ILLEGAL_ADDRESS || status == STATUS_MISALIGNED);
        faults += status != STATUS_OK;
    }
    CHECK_BETWEEN(faults, 10, 140);
}

TEST(surface, accesses_outside_are_clamped_dropped_or_trapped)
{
    FOR_EACH_ENGINE(rig) {
        struct texture surface = make_texture(rig, (struct texture_descriptor){SURFACE_MAGIC, 0, TEXEL_SIGNED, 2, 2},
                                              (struct extent){4, 3, 2});
        const uint32_t *words = surface.texels[0];
        union quad got =
            run_one(rig, surface,
                    "sust.b.2d.v2.b32.trap [%in, {8, 1}], {5, 6}; sust.b.3d.b32.clamp [%in, {400, -1, 7, 0}], 7; "
                    "sust.b.1d.b32.zero [%in, {16}], 8;"
                    "sust.b.a1d.b8.trap [%in, {1, 1}], 9; sust.p.1d.v2.b32.trap [%in, {1}], {70000, -3}; "
                    "sured.b.add.2d.u32.trap [%in, {8, 1}], 10;"
                    "sured.p.min.2d.b32.trap [%in, {0, 2}], -4; suld.b.2d.v2.b32.clamp {%f4, %f5}, [%in, {64, 1}];"
                    "suld.b.a2d.b32.zero %f6, [%in, {2, 12, 0, 0}]; suq.height.b32 %f7, [%in]");
        CHECK(memcmp(got.u, (uint32_t[]){15, 6, 0, 3}, 16) == 0);
        CHECK(memcmp(words, (uint32_t[24]){[1] = 0xfffd7fff, [6] = 15, 6, 0xfffffffc, [12] = 0x900, [15] = 7}, 96) ==
              0);
        CHECK_EQ(try_on(rig, surface.handle, "suld.b.2d.b32.trap %f4, [%in, {16, 0}]", &got, 1),
                 STATUS_ILLEGAL_ADDRESS);
        CHECK_CONTAINS(rig->messages.message, "at x = 16, is outside it");
    }
}
