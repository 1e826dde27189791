/* The forms of the instructions on textures and surfaces. form.h explains the syntax. */
#include "ptx/isa/form.h"

#define FLAT ".1d|2d|3d|a1d|a2d"
#define CUBE ".cube|acube"
#define OFFSETS ", e*S?"

// clang-format off
#define FETCH(name, words, operands) {name words " {d|p}, [t, x*X]" operands, OP_texture_fetch}
/* From the first level of a mipmap, from a given one, and from the one that two gradients pick. */
#define LEVELS(words, offsets) \
    FETCH("tex{.base}", words, offsets), FETCH("tex.level", words, ", l:last" offsets), \
    FETCH("tex.grad", words, ", g*S, g*S" offsets)
// clang-format on

const struct form texture_forms[] = {
    LEVELS(FLAT ".v4.u32|s32|f32|f16.s32|f32", OFFSETS),
    LEVELS(FLAT ".v2.f16x2.s32|f32", OFFSETS),
    LEVELS(CUBE ".v4.u32|s32|f32|f16.f32", ""),
    LEVELS(CUBE ".v2.f16x2.f32", ""),
    FETCH("tld4", ".r|g|b|a.2d|a2d.v4.u32|s32|f32.f32", OFFSETS),
    FETCH("tld4", ".r|g|b|a" CUBE ".v4.u32|s32|f32.f32", ""),
    {0},
};

#define BOUNDS "{.trap|clamp|zero}"
#define RAW ".b" FLAT "{.v2|v4}.b8|b16|b32|b64" BOUNDS
#define REDUCED ".1d|2d|3d" BOUNDS " [t, x*X], c"

const struct form surface_forms[] = {
    {"suld{.ca|cg|cs|cv}" RAW " {d}, [t, x*X]", OP_surface_load, .flags = WIDER_REGISTERS},
    {"sust{.wb|cg|cs|wt}" RAW " [t, x*X], {c}", OP_surface_store, .flags = WIDER_REGISTERS},
    {"sust.p" FLAT "{.v2|v4}.b32" BOUNDS " [t, x*X], {c}", OP_surface_store},
    {"sured.b.add|min|max.$word" REDUCED, OP_surface_reduce},
    {"sured.b.and|or.b32" REDUCED, OP_surface_reduce},
    {"sured.p.add|min|max|and|or.b32" REDUCED, OP_surface_reduce},
    {"sured.p.min|max.b64" REDUCED, OP_surface_reduce},
    {0},
};

#define OF_ANY_OBJECT "width|height|depth|array_size|channel_data_type|channel_order"

const struct form texture_query_forms[] = {
    {"txq." OF_ANY_OBJECT "|num_mipmap_levels|num_samples.b32 d, [t]", OP_texture_query},
    {"txq.normalized_coords|force_unnormalized_coords|filter_mode.b32 d, [t]", OP_texture_query},
    {"txq.addr_mode_0|addr_mode_1|addr_mode_2.b32 d, [t]", OP_texture_query},
    {"txq.level.width|height|depth.b32 d, [t], b", OP_texture_query},
    {"suq." OF_ANY_OBJECT "|memory_layout.b32 d, [t]", OP_surface_query},
    {"istypep.texref|surfref|samplerref p, a:u64", OP_test_handle},
    {0},
};
