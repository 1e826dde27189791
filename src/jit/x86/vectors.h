/* A sequence's instructions on single AVX2 vectors. Sizes are in bytes. */
#pragma once

#include "jit/x86/sequence.h"

/* In place of an immediate, for an instruction that takes none. */
enum { NO_IMMEDIATE = -1 };

/* A vector with these VECTOR_BYTES bytes. */
host_value vector_constant(struct sequence *sequence, const void *bytes);

/* A vector with the low word of an integer in every element. */
host_value vector_broadcast(struct sequence *sequence, host_value integer);

/* An instruction with one input, which may give an integer, or a vector of another size. */
host_value vector_unary(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned result_bytes,
                        struct host_operand input, int immediate);

/* An instruction with two whole vectors for its inputs. */
host_value vector_binary(struct sequence *sequence, ZydisMnemonic mnemonic, host_value a, host_value b, int immediate);

/* Takes each word from `if_true` if that word of `truths` has its sign bit set, and else from `if_false`. */
host_value vector_select(struct sequence *sequence, host_value truths, host_value if_true, host_value if_false);

/* a × b + c, with VFMADD231PS or VFMADD231PD. */
host_value vector_fma(struct sequence *sequence, ZydisMnemonic mnemonic, host_value a, host_value b, host_value c);

/* Joins two half vectors. */
host_value vector_join(struct sequence *sequence, host_value lower, host_value upper);

/* The upper half of a vector. An instruction that wants the lower half takes the vector itself. */
host_value vector_upper_half(struct sequence *sequence, host_value vector);

/* An instruction that loads some bytes into a vector: plainly, extended, or repeated. */
host_value vector_load(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned result_bytes,
                       struct host_address address, unsigned bytes);

/* Replaces one element of a vector from memory. An element of 16 bytes is half of a whole vector, and a smaller one
 * lies in a half vector. */
host_value vector_load_element(struct sequence *sequence, host_value vector, unsigned element,
                               struct host_address address, unsigned bytes);

/* Stores one element of a vector. One of fewer than 16 bytes must lie in the lower half. */
void vector_store_element(struct sequence *sequence, host_value vector, unsigned element, struct host_address address,
                          unsigned bytes);

/* The condition that two vectors have no set bit in common. */
struct condition vectors_share_no_bit(host_value a, host_value b);

/* Asks the host to bring a line into its cache. */
void hint_host_cache(struct sequence *sequence, struct host_address address);
