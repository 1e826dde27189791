/* The registers of the block that is being emitted. They stay in the host's own registers while it runs, and only those
 * that outlive it are saved. Each can be read in whichever form an operation needs. */
#pragma once

#include "jit/emit/core/lanes.h"

/* Begins a sequence, in which these registers are scalars and the rest are in the frame. */
void values_begin(struct emitter *e, const scalar_list *scalars);

/* What is in hand of an operand. It may be nothing. */
struct value peek_value(struct emitter *e, struct operand operand);

/* The base of an operand that has a pattern. */
host_value read_base(struct emitter *e, struct operand operand);

/* One slot of an operand. */
struct lanes read_word(struct emitter *e, struct operand operand, unsigned slot);

/* Both slots of an operand. The high word of one that has a single slot is absent. */
struct word_pair read_words(struct emitter *e, struct operand operand);

/* A value that is a base, or the same integer in all lanes. */
static inline struct value value_of_base(host_value base)
{
    return (struct value){.base = base};
}

/* A value of one slot. */
static inline struct value value_of_word(struct lanes word)
{
    return (struct value){.words = {word}};
}

/* A value of one slot or two. */
static inline struct value value_of_words(struct word_pair words)
{
    return (struct value){.words = {words.low, words.high}};
}

/* A word that is extended to 64 bits, in the form of an address. */
static inline struct indexed indexed_word(struct emitter *e, struct lanes word, bool is_signed)
{
    return (struct indexed){
        .origin = scalar_number(&e->sequence, 0), .index = word, .scale = 1, .is_signed = is_signed};
}

/* Gives the operation a result, under its guard. All its inputs must have been read. */
void deliver(struct emitter *e, unsigned index, struct value value);

/* The same, for a result in which the lanes that the guard keeps out have their earlier values already. */
void deliver_merged(struct emitter *e, unsigned index, struct value value);

/* Drops a register that is dead, or that a handler has written in the frame. */
void forget_value(struct emitter *e, uint32_t slot);

/* Drops the operation's operands that nothing reads after it. */
void forget_dead_values(struct emitter *e);

/* Stores a register in its home, if it has changed. */
void save_value(struct emitter *e, uint32_t slot);

/* Does so for every register. */
void save_values(struct emitter *e);

/* The results that are computed together by the next function. They are enough to keep the host's arithmetic units
 * busy, and leave it registers for their inputs. */
enum { GROUPED_RESULTS = 8 };

/* Saves every vector at the end of a block whose work has been deferred until it is demanded: one piece of a few of
 * them at a time, so that each stays in its register from its first step to its last. */
void save_vectors_in_groups(struct emitter *e);

/* Puts an operand in the frame even if it is a scalar, so that a handler can read it. */
void put_in_frame(struct emitter *e, struct operand operand);

/* Says that the handler which is about to be called will write an operand. */
void displace_from_frame(struct emitter *e, struct operand operand);

/* Loads what one lane holds in an operand of one or two slots, which is in the frame. */
host_value load_base_from_frame(struct emitter *e, struct operand operand, host_value lane);

/* Makes the NaNs of an f32 that is in the frame canonical. */
void make_nans_canonical(struct emitter *e, uint32_t slot);

/* Lists the registers that are scalars, in the arena that lasts. */
scalar_list list_scalars(struct emitter *e);

/* Puts each scalar where a block that can follow expects it. The values must have been saved. */
void convert_values_for(struct emitter *e, const struct plan_block *block);
