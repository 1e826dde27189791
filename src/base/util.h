/* Small arithmetic and bit helpers that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of elements of an array. */
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* The struct of which `pointer` points at this member. */
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Has the compiler check a function's format, which is the parameter at this position, counted from 1. */
#define PRINTF_LIKE(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define PS_PER_SECOND UINT64_C(1000000000000)

/* A cycle or a time that never comes. */
#define NEVER UINT64_MAX

/* Visits the set bits of a mask, lowest first. The mask is read once. */
#define FOR_EACH_BIT(bit, mask)                                                                     \
    for (uint64_t bit##_left = (mask), bit = 0; bit##_left && (bit = lowest_bit(bit##_left), true); \
         bit##_left &= bit##_left - 1)

/* The index of the lowest set bit. The mask must not be 0. */
static inline unsigned lowest_bit(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask);
}

/* The number of set bits. Compilers turn this into one instruction where the target has it; elsewhere it beats the
 * builtin's library call. */
static inline unsigned count_bits(uint64_t mask)
{
    mask -= mask >> 1 & UINT64_C(0x5555555555555555);
    mask = (mask & UINT64_C(0x3333333333333333)) + (mask >> 2 & UINT64_C(0x3333333333333333));
    return (unsigned)(((mask + (mask >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f)) * UINT64_C(0x0101010101010101) >> 56);
}

/* A mask with one bit set. */
static inline uint64_t bit_at(uint64_t index)
{
    return UINT64_C(1) << index;
}

/* A mask with the lowest `count` bits set. */
static inline uint64_t low_bits(uint64_t count)
{
    return count >= 64 ? UINT64_MAX : bit_at(count) - 1;
}

/* Chooses between two values without a branch, for a condition that the host could not predict. */
static inline uint64_t either(bool condition, uint64_t if_true, uint64_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(uint64_t)condition);
}

/* Divides, rounding up. */
static inline uint64_t ceil_div(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

/* The least multiple that is not below a value. */
static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return ceil_div(value, multiple) * multiple;
}

/* Whether exactly one bit is set. */
static inline bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* Hashes a number: every bit of the result depends on every bit of the value. */
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ (value >> 31)) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
    return value ^ (value >> 32);
}

/* Visits the members of a bitset, lowest first. A bitset is an array of words, for sets too large for one mask. */
#define FOR_EACH_MEMBER(member, words, word_count)                                             \
    for (size_t member##_word = 0; member##_word < (word_count); member##_word++)              \
        for (uint64_t member##_left = (words)[member##_word], member = 0;                      \
             member##_left && (member = 64 * member##_word + lowest_bit(member##_left), true); \
             member##_left &= member##_left - 1)

/* The number of words in a bitset with room for this many members. */
static inline size_t bitset_words(size_t members)
{
    return (members + 63) / 64;
}

/* Puts a member in a bitset. */
static inline void bitset_add(uint64_t *words, size_t member)
{
    words[member / 64] |= bit_at(member % 64);
}

/* Takes a member out of a bitset. */
static inline void bitset_remove(uint64_t *words, size_t member)
{
    words[member / 64] &= ~bit_at(member % 64);
}

/* Whether a member is in a bitset. */
static inline bool bitset_has(const uint64_t *words, size_t member)
{
    return words[member / 64] >> member % 64 & 1;
}
