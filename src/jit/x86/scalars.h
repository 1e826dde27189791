/* A sequence's instructions on integers in the general registers. Sizes are in bytes, and are 4 or 8 unless a function
 * says otherwise. */
#pragma once

#include "jit/x86/sequence.h"

/* A number. One of 4 bytes must have zeros above them. */
host_value scalar_number(struct sequence *sequence, uint64_t number);

/* A pointer, as a number. */
host_value scalar_pointer(struct sequence *sequence, const void *pointer);

/* Whether a value is a number, which it then gives. */
bool scalar_is_number(const struct sequence *sequence, host_value value, uint64_t *number);

/* ADD, SUB, IMUL, AND, OR or XOR. */
host_value scalar_binary(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned bytes, host_value a, host_value b);

/* A value plus a number. */
host_value scalar_plus(struct sequence *sequence, unsigned bytes, host_value value, int64_t number);

/* SHL, SHR or SAR, by less than the size. */
host_value scalar_shift(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned bytes, host_value value,
                        host_value amount);

/* TZCNT, LZCNT, POPCNT or BLSI, of 4 bytes. */
host_value scalar_of_bits(struct sequence *sequence, ZydisMnemonic mnemonic, host_value value);

/* The low 1, 2, 4 or 8 bytes of a value, cut or extended to `to_bytes`. */
host_value scalar_resize(struct sequence *sequence, host_value value, unsigned from_bytes, unsigned to_bytes,
                         bool is_signed);

/* The condition that two values are so related. */
struct condition scalar_compare(const struct sequence *sequence, unsigned bytes, host_value a, enum relation relation,
                                host_value b);

/* The same for a value and a number. */
struct condition scalar_compare_with(struct sequence *sequence, unsigned bytes, host_value a, enum relation relation,
                                     uint64_t number);

/* The same for 1 to 8 bytes of memory, as they are when the comparison is made, and a small number. */
struct condition memory_compare_with(struct host_address address, unsigned bytes, enum relation relation,
                                     int32_t number);

/* The condition that a value has none of some low bits set. */
struct condition scalar_shares_no_bit(struct sequence *sequence, host_value value, uint32_t bits);

/* One of two values, as a condition holds or not. */
host_value scalar_select(struct sequence *sequence, struct condition condition, unsigned bytes, host_value if_true,
                         host_value if_false);

/* Loads 1, 2, 4 or 8 bytes, and extends them to `to_bytes`. */
host_value scalar_load(struct sequence *sequence, struct host_address address, unsigned from_bytes, unsigned to_bytes,
                       bool is_signed);

/* Changes 1, 2, 4 or 8 bytes of memory: MOV stores a value, and ADD adds it. */
void scalar_update(struct sequence *sequence, ZydisMnemonic mnemonic, struct host_address address, unsigned bytes,
                   host_value value);
