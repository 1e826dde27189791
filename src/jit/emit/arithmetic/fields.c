/* Operations on the bytes and the bit fields of words. */
#include "jit/emit/arithmetic/parts.h"

/* An input that the plan has found to be one number. */
static uint32_t input_number(const struct emitter *e, unsigned index)
{
    return (uint32_t)input_pattern(e, index).known;
}

/* The amount wraps round at 32. A shift by 32, of the other word, gives zero. */
static struct lanes funnel_shifted(struct emitter *e)
{
    struct lanes amount = LANES(VPAND, input_word(e, 2), NUMBER(31));
    struct lanes rest = LANES(VPSUBD, NUMBER(32), amount);
    bool goes_left = e->op->opcode == OP_funnel_shift_left;
    return LANES(VPOR, LANES(VPSLLVD, input_word(e, 1), goes_left ? amount : rest),
                 LANES(VPSRLVD, input_word(e, 0), goes_left ? rest : amount));
}

static struct lanes extracted(struct emitter *e)
{
    if (pattern_is_number(input_pattern(e, 1)) && pattern_is_number(input_pattern(e, 2)))
        return lanes_extend(e, SHIFTED(VPSRLD, input_word(e, 0), input_number(e, 1) & 0xff), input_number(e, 2) & 0xff,
                            false);
    struct lanes start = LANES(VPAND, input_word(e, 1), NUMBER(0xff));
    struct lanes length = LANES(VPAND, input_word(e, 2), NUMBER(0xff));
    return LANES(VPANDN, LANES(VPSLLVD, NUMBER(UINT32_MAX), length), LANES(VPSRLVD, input_word(e, 0), start));
}

static struct lanes inserted(struct emitter *e)
{
    unsigned start = input_number(e, 2) & 0xff;
    uint32_t field = start < 32 ? (uint32_t)(low_bits(input_number(e, 3) & 0xff) << start) : 0;
    return LANES(VPOR, LANES(VPAND, SHIFTED(VPSLLD, input_word(e, 0), start), NUMBER(field)),
                 LANES(VPAND, input_word(e, 1), NUMBER(~field)));
}

/* Gives the bytes that a selector takes from one input, and zeros for those that it takes from the other. */
static struct lanes bytes_from(struct emitter *e, unsigned index, uint32_t selector)
{
    enum { GIVES_ZERO = 0x80 };
    uint8_t picks[VECTOR_BYTES];
    bool takes_any = false;
    for (unsigned byte = 0; byte < VECTOR_BYTES; byte++) {
        unsigned source = selector >> byte % 4 * 4 & 7;
        bool is_own = source / 4 == index;
        picks[byte] = (uint8_t)(is_own ? byte % HALF_VECTOR_BYTES / 4 * 4 + source % 4 : GIVES_ZERO);
        takes_any |= is_own;
    }
    return takes_any ? LANES(VPSHUFB, input_word(e, index), lanes_repeat(vector_constant(&e->sequence, picks)))
                     : NUMBER(0);
}

/* The fourth bit of each part of the selector asks for the byte's sign in its place. */
static struct lanes permuted(struct emitter *e)
{
    uint32_t selector = input_number(e, 2);
    struct lanes bytes = LANES(VPOR, bytes_from(e, 0, selector), bytes_from(e, 1, selector));
    uint32_t sign_bytes = 0;
    for (unsigned byte = 0; byte < 4; byte++)
        sign_bytes |= selector >> 4 * byte & 8 ? UINT32_C(0xff) << 8 * byte : 0;
    struct lanes signs = LANES(VPAND, LANES(VPCMPGTB, NUMBER(0), bytes), NUMBER(sign_bytes));
    return sign_bytes ? LANES(VPOR, LANES(VPAND, bytes, NUMBER(~sign_bytes)), signs) : bytes;
}

/* The function of the inputs from `first` to the third that has a truth table. It is the table's lower half, changed
 * where the input is set and the halves differ. */
static struct lanes by_truth_table(struct emitter *e, unsigned first, uint32_t table)
{
    if (first == 3)
        return NUMBER(table & 1 ? UINT32_MAX : 0);
    unsigned half_rows = 4U >> first;
    uint32_t if_clear = table & (uint32_t)low_bits(half_rows);
    uint32_t differences = (table >> half_rows ^ if_clear) & (uint32_t)low_bits(half_rows);
    struct lanes changes = input_word(e, first);
    if (differences != low_bits(half_rows))
        changes = LANES(VPAND, changes, by_truth_table(e, first + 1, differences));
    return LANES(VPXOR, by_truth_table(e, first + 1, if_clear), changes);
}

/* Looks up the count of each half of each byte, and then adds those of a word. */
static struct lanes counted_bits(struct emitter *e)
{
    uint8_t counts[VECTOR_BYTES];
    for (unsigned i = 0; i < VECTOR_BYTES; i++)
        counts[i] = (uint8_t)count_bits(i % 16);
    struct lanes table = lanes_repeat(vector_constant(&e->sequence, counts));
    struct lanes word = input_word(e, 0);
    struct lanes lower = LANES(VPSHUFB, table, LANES(VPAND, word, NUMBER(0x0f0f0f0f)));
    struct lanes upper = LANES(VPSHUFB, table, LANES(VPAND, SHIFTED(VPSRLD, word, 4), NUMBER(0x0f0f0f0f)));
    return LANES(VPMADDWD, LANES(VPMADDUBSW, LANES(VPADDB, lower, upper), NUMBER(0x01010101)), NUMBER(0x00010001));
}

/* The count follows from the exponent of the word as a float. Clearing the bit eight below the top one keeps that from
 * rounding up. A word whose own top bit is set is negative, so its exponent is too great, and gives 0. */
static struct lanes counted_leading_zeros(struct emitter *e)
{
    enum { EXPONENT_OF_TOP_BIT = 127 + 31 };
    struct lanes word = input_word(e, 0);
    struct lanes number = lanes_unary(e, X86(VCVTDQ2PS), LANES(VPANDN, SHIFTED(VPSRLD, word, 8), word), NO_IMMEDIATE);
    return LANES(VPMINUD, LANES(VPSUBUSW, NUMBER(EXPONENT_OF_TOP_BIT), SHIFTED(VPSRLD, number, 23)), NUMBER(32));
}

/* The even or the odd bytes of an input, each extended to 16 bits. */
static struct lanes alternate_bytes(struct emitter *e, unsigned index, bool are_odd, enum ptx_type type)
{
    struct lanes at_top = SHIFTED(VPSLLW, input_word(e, index), are_odd ? 0 : 8);
    return lanes_shift(e, type_is_signed(type) ? X86(VPSRAW) : X86(VPSRLW), at_top, 8);
}

static struct lanes dot_product(struct emitter *e)
{
    struct lanes sum = input_word(e, 2);
    for (unsigned odd = 0; odd < 2; odd++)
        sum = LANES(
            VPADDD, sum,
            LANES(VPMADDWD, alternate_bytes(e, 0, odd, e->op->type), alternate_bytes(e, 1, odd, e->op->last_type)));
    return sum;
}

struct lanes compute_fields(struct emitter *e)
{
    switch (e->op->opcode) {
    case OP_extract_field: return extracted(e);
    case OP_insert_field: return inserted(e);
    case OP_permute_bytes: return permuted(e);
    case OP_count_bits: return counted_bits(e);
    case OP_count_leading_zeros: return counted_leading_zeros(e);
    case OP_dot_4: return dot_product(e);
    case OP_logic_3: return by_truth_table(e, 0, input_number(e, 3));
    default: return funnel_shifted(e);
    }
}

struct value pack_fields(struct emitter *e)
{
    unsigned width = type_bits(e->op->type) / e->op->in_count;
    struct value packed = {0};
    for (unsigned word = 0; word < e->op->out[0].slots; word++)
        packed.words[word] = NUMBER(0);
    for (unsigned i = 0; i < e->op->in_count; i++) {
        struct lanes field = SHIFTED(VPSLLD, lanes_extend(e, input_word(e, i), width, false), i * width % 32);
        packed.words[i * width / 32] = LANES(VPOR, packed.words[i * width / 32], field);
    }
    return packed;
}

void emit_unpack(struct emitter *e)
{
    enum { MOST_FIELDS = 4 };
    unsigned count = e->op->out_count;
    unsigned width = type_bits(e->op->type) / count;
    struct lanes fields[MOST_FIELDS];
    for (unsigned i = 0; i < count; i++) {
        struct lanes word = read_word(e, e->op->in[0], i * width / 32);
        fields[i] = lanes_extend(e, SHIFTED(VPSRLD, word, i * width % 32), width, false);
    }
    for (unsigned i = 0; i < count; i++)
        deliver(e, i, value_of_word(fields[i]));
}
