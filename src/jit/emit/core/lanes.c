#include "jit/emit/core/lanes.h"

/* The immediates of VSHUFPS that pick the even words of both inputs, and the odd ones. */
enum { EVEN_WORDS = 0x88, ODD_WORDS = 0xdd };

static bool is_zero(struct emitter *e, struct lanes a)
{
    struct lanes zero = NUMBER(0);
    return memcmp(&a, &zero, sizeof a) == 0;
}

/* The high word of a 64-bit value is often known to be 0, which spares much of its arithmetic. */
static bool try_to_simplify(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, struct lanes b,
                            struct lanes *result)
{
    bool zero_changes_nothing = mnemonic == X86(VPADDD) || mnemonic == X86(VPOR) || mnemonic == X86(VPXOR);
    bool zero_prevails = mnemonic == X86(VPAND) || mnemonic == X86(VPMULLD);
    if (!zero_changes_nothing && !zero_prevails)
        return false;
    if (is_zero(e, a))
        *result = zero_prevails ? a : b;
    else if (is_zero(e, b))
        *result = zero_prevails ? b : a;
    else
        return false;
    return true;
}

struct lanes lanes_binary(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, struct lanes b, int immediate)
{
    struct lanes result;
    if (try_to_simplify(e, mnemonic, a, b, &result))
        return result;
    FOR_EACH_PIECE(i)
        result.pieces[i] = vector_binary(&e->sequence, mnemonic, a.pieces[i], b.pieces[i], immediate);
    return result;
}

struct lanes lanes_unary(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, int immediate)
{
    FOR_EACH_PIECE(i)
        a.pieces[i] =
            vector_unary(&e->sequence, mnemonic, VECTOR_BYTES, OPERAND(ANY, a.pieces[i], VECTOR_BYTES), immediate);
    return a;
}

struct lanes lanes_shift(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, unsigned amount)
{
    for (unsigned i = 0; amount && i < PIECES; i++)
        a.pieces[i] = vector_unary(&e->sequence, mnemonic, VECTOR_BYTES, OPERAND(REGISTER, a.pieces[i], VECTOR_BYTES),
                                   (int)MIN(amount, 64));
    return a;
}

struct lanes lanes_fma(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a, struct lanes b, struct lanes c)
{
    FOR_EACH_PIECE(i)
        a.pieces[i] = vector_fma(&e->sequence, mnemonic, a.pieces[i], b.pieces[i], c.pieces[i]);
    return a;
}

/* Whether lanes are the opposite of some others, which it then makes them. */
static bool strip_not(struct emitter *e, struct lanes *a)
{
    host_value ones = NUMBER(UINT32_MAX).pieces[0];
    struct lanes inner;
    FOR_EACH_PIECE(i) {
        const struct host_instruction *source = sequence_source(&e->sequence, a->pieces[i]);
        if (source->mnemonic != X86(VPXOR) || source->operands[1].value != ones)
            return false;
        inner.pieces[i] = source->operands[0].value;
    }
    *a = inner;
    return true;
}

struct lanes lanes_select(struct emitter *e, struct lanes truths, struct lanes if_true, struct lanes if_false)
{
    if (strip_not(e, &truths))
        return lanes_select(e, truths, if_false, if_true);
    FOR_EACH_PIECE(i)
        truths.pieces[i] = vector_select(&e->sequence, truths.pieces[i], if_true.pieces[i], if_false.pieces[i]);
    return truths;
}

struct lanes lanes_not(struct emitter *e, struct lanes a)
{
    return strip_not(e, &a) ? a : LANES(VPXOR, a, NUMBER(UINT32_MAX));
}

struct lanes lanes_below(struct emitter *e, struct lanes a, struct lanes b)
{
    return lanes_not(e, LANES(VPCMPEQD, LANES(VPMAXUD, a, b), a));
}

/* The most bits that lanes can have, as far as the instructions that made them show. */
static unsigned significant_bits(const struct emitter *e, struct lanes a)
{
    unsigned bits = 8;
    FOR_EACH_PIECE(i) {
        ZydisMnemonic source = sequence_source(&e->sequence, a.pieces[i])->mnemonic;
        if (source != X86(VPMOVZXBD))
            bits = MAX(bits, source == X86(VPMOVZXWD) ? 16U : 32U);
    }
    return bits;
}

struct lanes lanes_extend(struct emitter *e, struct lanes a, unsigned bits, bool is_signed)
{
    if (bits >= 32 || significant_bits(e, a) + is_signed <= bits)
        return a;
    if (is_signed)
        return SHIFTED(VPSRAD, SHIFTED(VPSLLD, a, 32 - bits), 32 - bits);
    return LANES(VPAND, a, NUMBER((uint32_t)low_bits(bits)));
}

/* Constants */

struct lanes lanes_repeat(host_value vector)
{
    return (struct lanes){{vector, vector, vector, vector}};
}

struct lanes lanes_broadcast(struct emitter *e, host_value integer)
{
    return lanes_repeat(vector_broadcast(&e->sequence, integer));
}

struct lanes lanes_number(struct emitter *e, uint32_t word)
{
    return lanes_wide_number(e, (uint64_t)word << 32 | word);
}

struct lanes lanes_wide_number(struct emitter *e, uint64_t bits)
{
    return lanes_repeat(vector_constant(&e->sequence, (const uint64_t[]){bits, bits, bits, bits}));
}

struct lanes lanes_table(struct emitter *e, const int32_t words[WARP_SIZE])
{
    struct lanes table;
    FOR_EACH_PIECE(i)
        table.pieces[i] = vector_constant(&e->sequence, words + (size_t)i * PIECE_LANES);
    return table;
}

/* Masks */

host_value lanes_first_word(struct emitter *e, struct lanes a, unsigned piece)
{
    return vector_unary(&e->sequence, X86(VMOVD), 4, OPERAND(REGISTER, a.pieces[piece], HALF_VECTOR_BYTES),
                        NO_IMMEDIATE);
}

/* Packing works within each half of a vector, so the bytes must be put back in order. */
host_value lanes_to_mask(struct emitter *e, struct lanes truths)
{
    static const int32_t order[PIECE_LANES] = {0, 4, 1, 5, 2, 6, 3, 7};
    struct sequence *sequence = &e->sequence;
    if (strip_not(e, &truths))
        return scalar_binary(sequence, X86(XOR), 4, lanes_to_mask(e, truths), scalar_number(sequence, ALL_LANES));
    host_value first = vector_binary(sequence, X86(VPACKSSDW), truths.pieces[0], truths.pieces[1], NO_IMMEDIATE);
    host_value second = vector_binary(sequence, X86(VPACKSSDW), truths.pieces[2], truths.pieces[3], NO_IMMEDIATE);
    host_value bytes = vector_binary(sequence, X86(VPACKSSWB), first, second, NO_IMMEDIATE);
    bytes = vector_binary(sequence, X86(VPERMD), vector_constant(sequence, order), bytes, NO_IMMEDIATE);
    return vector_unary(sequence, X86(VPMOVMSKB), 4, OPERAND(REGISTER, bytes, VECTOR_BYTES), NO_IMMEDIATE);
}

struct lanes lanes_from_mask(struct emitter *e, host_value mask)
{
    struct lanes bits = lanes_table(e, (const int32_t *)lane_bits);
    return LANES(VPCMPEQD, LANES(VPAND, lanes_broadcast(e, mask), bits), bits);
}

/* Wide elements. Each way undoes the other without an instruction, so a chain of doubles is never split. */

/* Whether two values come from the same two inputs, by these instructions. If so, it gives those inputs. */
static bool are_made_by(const struct emitter *e, const host_value values[2], const ZydisMnemonic mnemonics[2],
                        const int64_t immediates[2], host_value inputs[2])
{
    for (unsigned i = 0; i < 2; i++) {
        const struct host_instruction *source = sequence_source(&e->sequence, values[i]);
        if (source->action != ACTION_COMPUTE || source->mnemonic != mnemonics[i] || source->number != immediates[i])
            return false;
        if (i && (source->operands[0].value != inputs[0] || source->operands[1].value != inputs[1]))
            return false;
        inputs[0] = source->operands[0].value;
        inputs[1] = source->operands[1].value;
    }
    return true;
}

/* A way to make two vectors from two others. */
struct interleaving {
    ZydisMnemonic mnemonics[2];
    int64_t immediates[2];
};

static const struct interleaving widening = {{X86(VPUNPCKLDQ), X86(VPUNPCKHDQ)}, {0, 0}};
static const struct interleaving splitting = {{X86(VSHUFPS), X86(VSHUFPS)}, {EVEN_WORDS, ODD_WORDS}};

static void interleave(struct emitter *e, const struct interleaving *way, const struct interleaving *way_back,
                       struct lanes pair[2])
{
    FOR_EACH_PIECE(piece) {
        host_value given[2] = {pair[0].pieces[piece], pair[1].pieces[piece]};
        host_value made[2];
        if (!are_made_by(e, given, way_back->mnemonics, way_back->immediates, made))
            for (unsigned i = 0; i < 2; i++)
                made[i] = vector_binary(&e->sequence, way->mnemonics[i], given[0], given[1],
                                        way->immediates[i] ? (int)way->immediates[i] : NO_IMMEDIATE);
        pair[0].pieces[piece] = made[0];
        pair[1].pieces[piece] = made[1];
    }
}

struct wide_lanes lanes_widen(struct emitter *e, struct word_pair words)
{
    struct wide_lanes wide = {{words.low, words.high}};
    interleave(e, &widening, &splitting, wide.parts);
    return wide;
}

struct word_pair lanes_split(struct emitter *e, struct wide_lanes wide)
{
    interleave(e, &splitting, &widening, wide.parts);
    return (struct word_pair){wide.parts[0], wide.parts[1]};
}

void transpose_quads(struct emitter *e, host_value vectors[4])
{
    struct sequence *sequence = &e->sequence;
    host_value pairs[4];
    for (unsigned i = 0; i < 4; i++)
        pairs[i] = vector_binary(sequence, widening.mnemonics[i / 2], vectors[i % 2 * 2], vectors[i % 2 * 2 + 1],
                                 NO_IMMEDIATE);
    for (unsigned i = 0; i < 4; i++)
        vectors[i] = vector_binary(sequence, i % 2 ? X86(VPUNPCKHQDQ) : X86(VPUNPCKLQDQ), pairs[i / 2 * 2],
                                   pairs[i / 2 * 2 + 1], NO_IMMEDIATE);
}

/* Across lanes */

host_value lanes_fold(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a)
{
    host_value first = vector_binary(&e->sequence, mnemonic, a.pieces[0], a.pieces[1], NO_IMMEDIATE);
    host_value second = vector_binary(&e->sequence, mnemonic, a.pieces[2], a.pieces[3], NO_IMMEDIATE);
    return vector_binary(&e->sequence, mnemonic, first, second, NO_IMMEDIATE);
}

host_value lanes_reduce(struct emitter *e, ZydisMnemonic mnemonic, struct lanes a)
{
    /* These swap a vector's halves, then the pairs of words in each half, and then the words of each pair. */
    static const struct {
        ZydisMnemonic mnemonic;
        int order;
    } swaps[] = {{X86(VPERMQ), 0x4e}, {X86(VPSHUFD), 0x4e}, {X86(VPSHUFD), 0xb1}};
    host_value all = lanes_fold(e, mnemonic, a);
    for (size_t i = 0; i < COUNT_OF(swaps); i++) {
        host_value swapped = vector_unary(&e->sequence, swaps[i].mnemonic, VECTOR_BYTES,
                                          OPERAND(ANY, all, VECTOR_BYTES), swaps[i].order);
        all = vector_binary(&e->sequence, mnemonic, all, swapped, NO_IMMEDIATE);
    }
    return all;
}

void lanes_store(struct emitter *e, struct host_address address, struct lanes a)
{
    FOR_EACH_PIECE(i)
        vector_store_element(&e->sequence, a.pieces[i], 0, address_plus(address, (int64_t)i * VECTOR_BYTES),
                             VECTOR_BYTES);
}

struct lanes lanes_load(struct emitter *e, struct host_address address)
{
    struct lanes loaded;
    FOR_EACH_PIECE(i)
        loaded.pieces[i] = vector_load(&e->sequence, X86(VMOVDQU), VECTOR_BYTES,
                                       address_plus(address, (int64_t)i * VECTOR_BYTES), VECTOR_BYTES);
    return loaded;
}
