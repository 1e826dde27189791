/* Instructions on all 32 lanes of a word at once. A truth is a word of all ones or all zeros, as in a predicate. */
#pragma once

#include "jit/emit/core/emitter.h"

/* These need the emitter as `e`. LANES(VPADDD, a, b) is that instruction on each piece. */
#define LANES(name, a, b) lanes_binary(e, X86(name), a, b, NO_IMMEDIATE)
#define LANES_WITH(name, a, b, immediate) lanes_binary(e, X86(name), a, b, immediate)
#define SHIFTED(name, a, amount) lanes_shift(e, X86(name), a, amount)
#define NUMBER(word) lanes_number(e, word)

#define FOR_EACH_PIECE(piece) for (unsigned piece = 0; piece < PIECES; piece++)

#define SIGN_BIT UINT32_C(0x80000000)

/* The immediates of VCMPPS and VCMPPD. Those with "NOT" and the last two hold for a NaN. */
enum float_test {
    FLOAT_EQUAL = 0x00,
    FLOAT_LESS = 0x01,
    FLOAT_AT_MOST = 0x02,
    FLOAT_ORDERED = 0x07,
    FLOAT_LESS_OR_GREATER = 0x0c,
    FLOAT_AT_LEAST = 0x0d,
    FLOAT_GREATER = 0x0e,
    FLOAT_NOT_EQUAL = 0x04,
    FLOAT_NOT_LESS = 0x05,
    FLOAT_NOT_AT_MOST = 0x06,
    FLOAT_NOT_AT_LEAST = 0x09,
    FLOAT_NOT_GREATER = 0x0a,
    FLOAT_EQUAL_OR_UNORDERED = 0x08,
    FLOAT_UNORDERED = 0x03,
};

/* The two words of a 64-bit value, as the frame keeps them. */
struct word_pair {
    struct lanes low, high;
};

/* The same as whole 64-bit elements. Of each piece, the first part has the lanes 0, 1, 4 and 5, and the second has the
 * rest, which is the order that takes one instruction each way. */
struct wide_lanes {
    struct lanes parts[2];
};

/* An instruction with two inputs, and perhaps an immediate. */
struct lanes lanes_binary(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, struct lanes b, int immediate);

/* An instruction with one input, and perhaps an immediate. */
struct lanes lanes_unary(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, int immediate);

/* A shift by a constant. */
struct lanes lanes_shift(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, unsigned amount);

/* a × b + c, as in vector_fma. */
struct lanes lanes_fma(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, struct lanes b, struct lanes c);

/* One of two words for each lane, as the sign of `truths` says. */
struct lanes lanes_select(struct emitter *e, struct lanes truths, struct lanes if_true, struct lanes if_false);

/* Each bit's opposite. */
struct lanes lanes_not(struct emitter *e, struct lanes a);

/* The truths of a < b, for unsigned words. */
struct lanes lanes_below(struct emitter *e, struct lanes a, struct lanes b);

/* The low bits of each word, extended to fill it. */
struct lanes lanes_extend(struct emitter *e, struct lanes a, unsigned bits, bool is_signed);

/* The same vector for each piece. */
struct lanes lanes_repeat(host_value vector);

/* An integer's low word in every lane. */
struct lanes lanes_broadcast(struct emitter *e, host_value integer);

/* A number in every lane. */
struct lanes lanes_number(struct emitter *e, uint32_t word);

/* A number in every 64-bit element. */
struct lanes lanes_wide_number(struct emitter *e, uint64_t bits);

/* A constant for each lane. */
struct lanes lanes_table(struct emitter *e, const int32_t words[WARP_SIZE]);

/* The word of the first lane of a piece. */
host_value lanes_first_word(struct emitter *e, struct lanes a, unsigned piece);

/* Truths, as a mask. */
host_value lanes_to_mask(struct emitter *e, struct lanes truths);

/* A mask, as truths. */
struct lanes lanes_from_mask(struct emitter *e, host_value mask);

/* Joins two words into elements. */
struct wide_lanes lanes_widen(struct emitter *e, struct word_pair words);

/* Splits elements into their two words. */
struct word_pair lanes_split(struct emitter *e, struct wide_lanes wide);

/* Transposes four words of four lanes, within each half of the vectors: from a vector for each word to a vector for
 * the lanes i and i + 4, or back. */
void transpose_quads(struct emitter *e, host_value vectors[4]);

/* Combines all pieces into one vector, with an instruction such as VPOR. */
host_value lanes_fold(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a);

/* Combines all lanes into one word, with such an instruction, and gives that in every element of a vector. */
host_value lanes_reduce(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a);

/* Stores the lanes one after another. */
void lanes_store(struct emitter *e, struct host_address address, struct lanes a);

/* Loads lanes that lie one after another. */
struct lanes lanes_load(struct emitter *e, struct host_address address);
