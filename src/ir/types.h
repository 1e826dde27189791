/* The types of an operation's values, and the state spaces that its addresses lie in. They have PTX's names. */
#pragma once

#include "base/text.h"

/* CLASS_BITS is for values that are only moved, or worked on bit by bit. */
enum type_class { CLASS_BITS, CLASS_UNSIGNED, CLASS_SIGNED, CLASS_FLOAT, CLASS_PREDICATE };

/* X(name, bits, class, the type of one packed element, or the type that computes alike) */
#define PTX_TYPES(X)            \
    X(pred, 1, PREDICATE, u32)  \
    X(b1, 1, BITS, b1)          \
    X(u2, 2, UNSIGNED, u2)      \
    X(s2, 2, SIGNED, s2)        \
    X(u4, 4, UNSIGNED, u4)      \
    X(s4, 4, SIGNED, s4)        \
    X(b8, 8, BITS, u8)          \
    X(b16, 16, BITS, u16)       \
    X(b32, 32, BITS, u32)       \
    X(b64, 64, BITS, u64)       \
    X(b128, 128, BITS, b128)    \
    X(u8, 8, UNSIGNED, u8)      \
    X(u16, 16, UNSIGNED, u16)   \
    X(u32, 32, UNSIGNED, u32)   \
    X(u64, 64, UNSIGNED, u64)   \
    X(s8, 8, SIGNED, s8)        \
    X(s16, 16, SIGNED, s16)     \
    X(s32, 32, SIGNED, s32)     \
    X(s64, 64, SIGNED, s64)     \
    X(u16x2, 32, UNSIGNED, u16) \
    X(s16x2, 32, SIGNED, s16)   \
    X(f16, 16, FLOAT, f16)      \
    X(f16x2, 32, FLOAT, f16)    \
    X(bf16, 16, FLOAT, bf16)    \
    X(bf16x2, 32, FLOAT, bf16)  \
    X(e4m3, 8, FLOAT, e4m3)     \
    X(e4m3x2, 16, FLOAT, e4m3)  \
    X(e5m2, 8, FLOAT, e5m2)     \
    X(e5m2x2, 16, FLOAT, e5m2)  \
    X(tf32, 32, FLOAT, tf32)    \
    X(f32, 32, FLOAT, f32)      \
    X(f64, 64, FLOAT, f64)

enum __attribute__((packed)) ptx_type {
    TYPE_NONE,
#define X(name, ...) TYPE_##name,
    PTX_TYPES(X)
#undef X
        TYPE_COUNT
};

struct type_info {
    const char *name;
    unsigned bits;
    enum type_class class;
    enum ptx_type element; /* of a packed type; for any other, the type that computes alike, such as u32 for b32 */
};

/* The rows of the list above, by type. */
extern const struct type_info ptx_types[TYPE_COUNT];

/* The type that has a name such as "f32", or TYPE_NONE. */
enum ptx_type type_named(struct text name);

/* The first type in the list that has a class and a size, or TYPE_NONE. */
enum ptx_type type_with(enum type_class class, unsigned bits);

/* The size of a type in bits. A predicate has one. */
static inline unsigned type_bits(enum ptx_type type)
{
    return ptx_types[type].bits;
}

/* The size of a type in whole bytes. */
static inline unsigned type_bytes(enum ptx_type type)
{
    return (ptx_types[type].bits + 7) / 8;
}

/* The slots of a register that holds a value of a type. */
static inline uint8_t type_slots(enum ptx_type type)
{
    return (uint8_t)ceil_div(type_bits(type), 32);
}

/* Whether a type is a signed integer, or a pair of them. */
static inline bool type_is_signed(enum ptx_type type)
{
    return ptx_types[type].class == CLASS_SIGNED;
}

/* Whether a type is a floating-point number, or a pair of them. */
static inline bool type_is_float(enum ptx_type type)
{
    return ptx_types[type].class == CLASS_FLOAT;
}

/* The elements that a type holds: 2 for a packed type, else 1. */
static inline unsigned type_elements(enum ptx_type type)
{
    return type_bits(type) > type_bits(ptx_types[type].element) ? 2 : 1;
}

/* The low bits of `bits` as a value of an integer type, extended by its sign or by zeros. */
static inline uint64_t type_extend(enum ptx_type type, uint64_t bits)
{
    unsigned unused = 64 - MIN(type_bits(type), 64);
    return type_is_signed(type) ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits << unused >> unused;
}

enum __attribute__((packed)) space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_CONST,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAM,
    SPACE_REG,
    SPACE_COUNT
};

/* The spaces' names, for messages. */
extern const char *const space_names[SPACE_COUNT];

/* The space that a word such as "shared" or "shared::cta" names; SPACE_GENERIC if it names none. */
enum space space_named(struct text word);

/* Where the spaces lie among generic addresses. Global and constant addresses are generic as they are. Each window
 * is 4 GiB. A device function's parameters live in local memory, and a kernel's lie above it. */
#define SHARED_WINDOW UINT64_C(0x1f0000000000)
#define LOCAL_WINDOW UINT64_C(0x1e0000000000)
#define FUNCTION_WINDOW UINT64_C(0x1d0000000000)
#define KERNEL_PARAM_START UINT32_C(0x40000000)

/* Limits that all the modelled GPUs share. */
enum {
    MAX_KERNEL_PARAM_BYTES = 32764,
    MAX_ACCESS_BYTES = 32,        /* that one lane moves at once */
    MAX_LOCAL_BYTES = 512 * 1024, /* of one thread */
    RESERVED_SHARED_BYTES = 1024, /* the system's part of a CTA's shared memory */
    MAX_CTA_THREADS = 1024,
    MAX_THREAD_REGISTERS = 255,
};
