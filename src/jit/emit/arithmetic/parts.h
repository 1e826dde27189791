/* The files of this folder, for each other. A function that gives a value does so for the present operation. */
#pragma once

#include "jit/emit/core/values.h"

/* The size of one element of a type, which for a predicate is a word's. */
static inline unsigned element_bits_of(enum ptx_type type)
{
    return type_bits(ptx_types[type].element);
}

/* The first slot of one of the present operation's inputs. */
static inline struct lanes input_word(struct emitter *e, unsigned index)
{
    return read_word(e, e->op->in[index], 0);
}

/* bases.c: the base of a result that has a pattern, from the bases of its inputs. 0 if it takes vectors to find. */
host_value compute_base(struct emitter *e);

/* bases.c: the same for an operation whose pattern assumes that the warp is inside, which it checks. */
host_value compute_base_inside(struct emitter *e);

/* integers.c: the quotients or, for OP_remainder, the remainders of words. */
struct lanes divide_words(struct emitter *e, enum opcode opcode, struct lanes a, struct lanes b);

/* bases.c: the relation that an OP_compare of integers tests. */
enum relation integer_relation(const struct op *op);

/* integers.c: an input of an integer type. One of fewer than 32 bits is extended to fill its word. */
struct word_pair read_integer(struct emitter *e, unsigned index, enum ptx_type type);

/* integers.c: arithmetic, logic or a shift, on integers of any size. */
struct value compute_integer(struct emitter *e);

/* integers.c: the truths of a comparison. */
struct lanes compare_integers(struct emitter *e);

/* fields.c: an operation on the bytes or the bit fields of words. */
struct lanes compute_fields(struct emitter *e);

/* fields.c: OP_pack. */
struct value pack_fields(struct emitter *e);

/* fields.c: emits OP_unpack, which has several results. */
void emit_unpack(struct emitter *e);

/* formats.c: an input of a floating-point type, in the format that the host computes in. For f32 and a half the first
 * part has floats; for a pair of halves the second has the upper ones; f64 is as in struct wide_lanes. */
struct wide_lanes read_floats(struct emitter *e, unsigned index, enum ptx_type type);

/* formats.c: the number of parts that a type has there. */
unsigned float_parts(enum ptx_type type);

/* formats.c: such numbers as a result of the operation's type, rounded to the nearest. */
struct value value_of_floats(struct emitter *e, struct wide_lanes numbers);

/* formats.c: 32-bit integers, as doubles. */
struct wide_lanes doubles_from_integers(struct emitter *e, struct lanes integers, bool is_signed);

/* formats.c: the low 32 bits of doubles that are whole numbers of less than 51 bits. */
struct lanes integers_from_doubles(struct emitter *e, struct wide_lanes doubles);

/* The immediates of VROUNDPS and VROUNDPD. */
enum host_rounding { HOST_NEAREST = 8, HOST_DOWN, HOST_UP, HOST_TOWARDS_ZERO };

/* floats.c: arithmetic on floating-point numbers of any format. */
struct value compute_float(struct emitter *e);

/* floats.c: the truths of a comparison. */
struct lanes compare_floats(struct emitter *e);

/* conversions.c: OP_convert. */
struct value compute_conversion(struct emitter *e);
