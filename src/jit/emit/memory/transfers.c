#include "jit/emit/memory/transfers.h"

#include "exec/memory/access.h"

enum { WORD_BYTES = sizeof(uint32_t), PAIR_BYTES = 2 * WORD_BYTES, HALF_PIECE_LANES = PIECE_LANES / 2 };

unsigned access_words(const struct emitter *e)
{
    return (unsigned)ceil_div(op_access_bytes(e->op), WORD_BYTES);
}

static struct host_address staged_word_at(struct emitter *e, unsigned word)
{
    return address_plus(CONTEXT_AT(staged_words), (int64_t)word * WARP_SIZE * WORD_BYTES);
}

void stage_data(struct emitter *e, const struct access_data *data)
{
    for (unsigned word = 0; word < access_words(e); word++)
        lanes_store(e, staged_word_at(e, word), data->words[word]);
}

struct access_data unstage_data(struct emitter *e)
{
    struct access_data data = {0};
    for (unsigned word = 0; word < access_words(e); word++)
        data.words[word] = lanes_load(e, staged_word_at(e, word));
    return data;
}

/* Loads. Each function takes the piece that begins with the lane `first`. */

static bool piece_has_one_place(const struct lane_places *places, unsigned first)
{
    return lanes_are_consecutive(places, first, PIECE_LANES, 0);
}

/* Whether a piece's words all lie in one vector's worth of checked memory. If so, it gives that one's first step. */
static bool find_window(const struct lane_places *places, unsigned first, int32_t *window)
{
    if (places->scale)
        return false;
    struct step_range all = pattern_range((struct pattern){.steps = places->steps});
    struct step_range own = {step_of(places, first), step_of(places, first)};
    for (unsigned lane = first; lane < first + PIECE_LANES; lane++) {
        own.least = MIN(own.least, step_of(places, lane));
        own.most = MAX(own.most, step_of(places, lane));
    }
    *window = MIN(own.least, all.most + WORD_BYTES - VECTOR_BYTES);
    return *window >= all.least && own.most + WORD_BYTES <= *window + VECTOR_BYTES;
}

static host_value load_words_from_window(struct emitter *e, const struct lane_places *places, unsigned first,
                                         int32_t window)
{
    int32_t picks[PIECE_LANES];
    for (unsigned i = 0; i < PIECE_LANES; i++)
        picks[i] = (step_of(places, first + i) - window) / WORD_BYTES;
    struct host_address start = address_plus(places->starts[first / PIECE_LANES], window);
    host_value nearby = vector_load(&e->sequence, X86(VMOVDQU), VECTOR_BYTES, start, VECTOR_BYTES);
    return vector_binary(&e->sequence, X86(VPERMD), vector_constant(&e->sequence, picks), nearby, NO_IMMEDIATE);
}

/* The lanes of a piece that are known to have one lane's place. */
static unsigned lanes_with_place_of(const struct lane_places *places, unsigned first, unsigned own)
{
    unsigned alike = 1U << own;
    for (unsigned i = 0; i < PIECE_LANES && !places->scale; i++)
        alike |= (unsigned)(step_of(places, first + i) == step_of(places, first + own)) << i;
    return alike;
}

/* A broadcast and a blend use none of the host's scarce shuffling units, and beat its gather instruction. */
static host_value load_words_one_by_one(struct emitter *e, const struct lane_places *places, unsigned first)
{
    host_value gathered = 0;
    for (unsigned left = (unsigned)low_bits(PIECE_LANES); left;) {
        unsigned own = lowest_bit(left);
        unsigned alike = lanes_with_place_of(places, first, own);
        host_value word = vector_load(&e->sequence, X86(VBROADCASTSS), VECTOR_BYTES,
                                      place_of_lane(e, places, first + own), WORD_BYTES);
        gathered = gathered ? vector_binary(&e->sequence, X86(VPBLENDD), gathered, word, (int)alike) : word;
        left &= ~alike;
    }
    return gathered;
}

static host_value load_words(struct emitter *e, const struct lane_places *places, unsigned first)
{
    if (lanes_are_consecutive(places, first, PIECE_LANES, WORD_BYTES))
        return vector_load(&e->sequence, X86(VMOVDQU), VECTOR_BYTES, place_of_lane(e, places, first), VECTOR_BYTES);
    int32_t window = 0;
    if (!piece_has_one_place(places, first) && find_window(places, first, &window))
        return load_words_from_window(e, places, first, window);
    return load_words_one_by_one(e, places, first);
}

/* For elements of 1 or 2 bytes. */
static host_value load_narrow(struct emitter *e, const struct lane_places *places, unsigned first, unsigned bytes)
{
    struct sequence *sequence = &e->sequence;
    ZydisMnemonic extend = bytes == 1 ? X86(VPMOVZXBD) : X86(VPMOVZXWD);
    bool is_consecutive = lanes_are_consecutive(places, first, PIECE_LANES, bytes);
    if (is_consecutive && bytes == 1)
        return vector_load(sequence, extend, VECTOR_BYTES, place_of_lane(e, places, first), PIECE_LANES);
    if (piece_has_one_place(places, first))
        return vector_broadcast(sequence, scalar_load(sequence, place_of_lane(e, places, first), bytes, 4, false));
    host_value packed = NUMBER(0).pieces[0];
    /* Halves are loaded as they lie, which is how the host converts them. */
    if (is_consecutive)
        packed =
            vector_load(sequence, X86(VMOVDQU), HALF_VECTOR_BYTES, place_of_lane(e, places, first), HALF_VECTOR_BYTES);
    for (unsigned i = 0; i < PIECE_LANES && !is_consecutive; i++)
        packed = vector_load_element(sequence, packed, i, place_of_lane(e, places, first + i), bytes);
    return vector_unary(sequence, extend, VECTOR_BYTES, OPERAND(REGISTER, packed, HALF_VECTOR_BYTES), NO_IMMEDIATE);
}

/* Half a vector, with two lanes of 8 bytes. */
static host_value load_two_pairs(struct emitter *e, const struct lane_places *places, unsigned lane)
{
    struct sequence *sequence = &e->sequence;
    struct host_address place = place_of_lane(e, places, lane);
    if (lanes_are_consecutive(places, lane, 2, PAIR_BYTES))
        return vector_load(sequence, X86(VMOVDQU), HALF_VECTOR_BYTES, place, HALF_VECTOR_BYTES);
    host_value lower = vector_load(sequence, X86(VMOVQ), HALF_VECTOR_BYTES, place, PAIR_BYTES);
    return vector_load_element(sequence, lower, 1, place_of_lane(e, places, lane + 1), PAIR_BYTES);
}

/* One part of a piece of struct wide_lanes. */
static host_value load_wide_part(struct emitter *e, const struct lane_places *places, unsigned first, unsigned part)
{
    struct sequence *sequence = &e->sequence;
    if (piece_has_one_place(places, first))
        return vector_load(sequence, X86(VBROADCASTSD), VECTOR_BYTES, place_of_lane(e, places, first), PAIR_BYTES);
    host_value lower = load_two_pairs(e, places, first + 2 * part);
    unsigned upper_lane = first + 2 * part + HALF_PIECE_LANES;
    if (lanes_are_consecutive(places, upper_lane, 2, PAIR_BYTES))
        return vector_load_element(sequence, lower, 1, place_of_lane(e, places, upper_lane), HALF_VECTOR_BYTES);
    return vector_join(sequence, lower, load_two_pairs(e, places, upper_lane));
}

/* For lanes of 16 bytes. Gives a vector for each of their words. */
static void load_quads(struct emitter *e, const struct lane_places *places, unsigned first, host_value vectors[4])
{
    struct sequence *sequence = &e->sequence;
    for (unsigned i = 0; i < HALF_PIECE_LANES; i++) {
        host_value lower = vector_load(sequence, X86(VMOVDQU), HALF_VECTOR_BYTES, place_of_lane(e, places, first + i),
                                       HALF_VECTOR_BYTES);
        vectors[i] = vector_load_element(sequence, lower, 1, place_of_lane(e, places, first + i + HALF_PIECE_LANES),
                                         HALF_VECTOR_BYTES);
    }
    transpose_quads(e, vectors);
}

static void load_piece(struct emitter *e, const struct lane_places *places, unsigned piece, struct access_data *data)
{
    unsigned bytes = op_access_bytes(e->op);
    unsigned first = piece * PIECE_LANES;
    host_value vectors[STAGED_WORDS] = {0};
    if (bytes < WORD_BYTES) {
        vectors[0] = load_narrow(e, places, first, bytes);
    } else if (bytes == WORD_BYTES) {
        vectors[0] = load_words(e, places, first);
    } else if (bytes == PAIR_BYTES) {
        for (unsigned part = 0; part < 2; part++)
            vectors[part] = load_wide_part(e, places, first, part);
    } else if (piece_has_one_place(places, first)) {
        for (unsigned word = 0; word < STAGED_WORDS; word++)
            vectors[word] =
                vector_load(&e->sequence, X86(VBROADCASTSS), VECTOR_BYTES,
                            address_plus(place_of_lane(e, places, first), (int64_t)word * WORD_BYTES), WORD_BYTES);
    } else {
        load_quads(e, places, first, vectors);
    }
    for (unsigned word = 0; word < STAGED_WORDS; word++)
        data->words[word].pieces[piece] = vectors[word];
}

static struct access_data load_performing_lanes(struct emitter *e, const struct lane_places *places)
{
    struct sequence *sequence = &e->sequence;
    host_value lane = sequence_each_bit(sequence, e->lanes);
    struct host_address place = place_of_any_lane(e, places, lane);
    for (unsigned word = 0; word < access_words(e); word++) {
        host_value bits = scalar_load(sequence, address_plus(place, (int64_t)word * WORD_BYTES),
                                      MIN(op_access_bytes(e->op), WORD_BYTES), 4, false);
        scalar_update(sequence, X86(MOV), word_in_array(staged_word_at(e, word), lane), WORD_BYTES, bits);
    }
    sequence_end_each(sequence);
    return unstage_data(e);
}

struct access_data load_lanes(struct emitter *e, const struct lane_places *places)
{
    if (places->has_wild_lanes)
        return load_performing_lanes(e, places);
    struct access_data data;
    FOR_EACH_PIECE(piece)
        load_piece(e, places, piece, &data);
    if (op_access_bytes(e->op) != PAIR_BYTES)
        return data;
    struct word_pair words = lanes_split(e, (struct wide_lanes){{data.words[0], data.words[1]}});
    return (struct access_data){{words.low, words.high}};
}

/* Stores. They too take a piece, and go through its lanes in order. */

/* Moves the low bytes of each word to the start of a vector. */
static host_value packed_narrow(struct emitter *e, host_value words, unsigned bytes)
{
    struct sequence *sequence = &e->sequence;
    const struct host_instruction *source = sequence_source(sequence, words);
    if (bytes == 2 && source->mnemonic == X86(VPMOVZXWD))
        return source->operands[0].value;
    uint8_t picks[VECTOR_BYTES];
    for (unsigned i = 0; i < VECTOR_BYTES; i++)
        picks[i] = (uint8_t)((i / bytes * WORD_BYTES + i % bytes) % HALF_VECTOR_BYTES);
    host_value halves = vector_binary(sequence, X86(VPSHUFB), words, vector_constant(sequence, picks), NO_IMMEDIATE);
    static const int32_t orders[2][PIECE_LANES] = {{0, 4}, {0, 1, 4, 5}};
    return vector_binary(sequence, X86(VPERMD), vector_constant(sequence, orders[bytes - 1]), halves, NO_IMMEDIATE);
}

/* For elements of up to a word. */
static void store_words(struct emitter *e, const struct lane_places *places, unsigned first, host_value words)
{
    struct sequence *sequence = &e->sequence;
    unsigned bytes = op_access_bytes(e->op);
    if (lanes_are_consecutive(places, first, PIECE_LANES, bytes)) {
        host_value packed = bytes == WORD_BYTES ? words : packed_narrow(e, words, bytes);
        vector_store_element(sequence, packed, 0, place_of_lane(e, places, first), PIECE_LANES * bytes);
        return;
    }
    for (unsigned i = 0; i < PIECE_LANES; i++) {
        host_value half = i < HALF_PIECE_LANES ? words : vector_upper_half(sequence, words);
        vector_store_element(sequence, half, i % HALF_PIECE_LANES * WORD_BYTES / bytes,
                             place_of_lane(e, places, first + i), bytes);
    }
}

static void store_pairs(struct emitter *e, const struct lane_places *places, unsigned first, const host_value parts[2])
{
    struct sequence *sequence = &e->sequence;
    for (unsigned i = 0; i < PIECE_LANES; i += 2) {
        host_value part = parts[i / 2 % 2];
        unsigned half = i / HALF_PIECE_LANES;
        if (lanes_are_consecutive(places, first + i, 2, PAIR_BYTES)) {
            vector_store_element(sequence, part, half, place_of_lane(e, places, first + i), HALF_VECTOR_BYTES);
            continue;
        }
        host_value two_lanes = half ? vector_upper_half(sequence, part) : part;
        for (unsigned element = 0; element < 2; element++)
            vector_store_element(sequence, two_lanes, element, place_of_lane(e, places, first + i + element),
                                 PAIR_BYTES);
    }
}

static void store_quads(struct emitter *e, const struct lane_places *places, unsigned first, host_value vectors[4])
{
    transpose_quads(e, vectors);
    for (unsigned i = 0; i < PIECE_LANES; i++)
        vector_store_element(&e->sequence, vectors[i % HALF_PIECE_LANES], i / HALF_PIECE_LANES,
                             place_of_lane(e, places, first + i), HALF_VECTOR_BYTES);
}

void store_lanes(struct emitter *e, const struct lane_places *places, const struct access_data *data)
{
    unsigned bytes = op_access_bytes(e->op);
    struct access_data arranged = *data;
    if (bytes == PAIR_BYTES) {
        struct wide_lanes wide = lanes_widen(e, (struct word_pair){data->words[0], data->words[1]});
        arranged = (struct access_data){{wide.parts[0], wide.parts[1]}};
    }
    FOR_EACH_PIECE(piece) {
        host_value vectors[STAGED_WORDS];
        for (unsigned word = 0; word < STAGED_WORDS; word++)
            vectors[word] = arranged.words[word].pieces[piece];
        if (bytes <= WORD_BYTES)
            store_words(e, places, piece * PIECE_LANES, vectors[0]);
        else if (bytes == PAIR_BYTES)
            store_pairs(e, places, piece * PIECE_LANES, vectors);
        else
            store_quads(e, places, piece * PIECE_LANES, vectors);
    }
}

static bool pieces_are_consecutive(const struct lane_places *places, unsigned bytes)
{
    FOR_EACH_PIECE(piece)
        if (!lanes_are_consecutive(places, piece * PIECE_LANES, PIECE_LANES, bytes))
            return false;
    return true;
}

void store_some_lanes(struct emitter *e, const struct lane_places *places, const struct access_data *data,
                      host_value mask)
{
    struct sequence *sequence = &e->sequence;
    unsigned bytes = op_access_bytes(e->op);
    /* No other host thread writes shared memory, so the other lanes can store what is there already. */
    if (e->op->space == SPACE_SHARED && !places->has_wild_lanes && pieces_are_consecutive(places, bytes)) {
        struct access_data merged = load_lanes(e, places);
        for (unsigned word = 0; word < access_words(e); word++)
            merged.words[word] = lanes_select(e, lanes_from_mask(e, mask), data->words[word], merged.words[word]);
        store_lanes(e, places, &merged);
        return;
    }
    stage_data(e, data);
    host_value lane = sequence_each_bit(sequence, mask);
    struct host_address place = place_of_any_lane(e, places, lane);
    for (unsigned word = 0; word < access_words(e); word++) {
        host_value bits = scalar_load(sequence, word_in_array(staged_word_at(e, word), lane), WORD_BYTES, 4, false);
        scalar_update(sequence, X86(MOV), address_plus(place, (int64_t)word * WORD_BYTES), MIN(bytes, WORD_BYTES),
                      bits);
    }
    sequence_end_each(sequence);
}

bool sum_gives_result(const struct emitter *e)
{
    return e->op->out_count && !e->op_plan->is_dead_after[0];
}

/* `staged` is the lane's own word, which has its term unless that is uniform. */
static void add_to_lane(struct emitter *e, struct host_address place, struct host_address staged, host_value uniform)
{
    struct sequence *sequence = &e->sequence;
    host_value term = uniform ?: scalar_load(sequence, staged, WORD_BYTES, 4, false);
    if (!sum_gives_result(e)) {
        scalar_update(sequence, X86(ADD), place, WORD_BYTES, term);
        return;
    }
    host_value old = scalar_load(sequence, place, WORD_BYTES, 4, false);
    scalar_update(sequence, X86(MOV), staged, WORD_BYTES, old);
    scalar_update(sequence, X86(MOV), place, WORD_BYTES, scalar_binary(sequence, X86(ADD), 4, old, term));
}

void add_to_lanes(struct emitter *e, const struct lane_places *places, const struct access_data *data,
                  host_value uniform)
{
    if (!uniform)
        stage_data(e, data);
    if (!all_lanes_perform(e)) {
        host_value lane = sequence_each_bit(&e->sequence, e->lanes);
        add_to_lane(e, place_of_any_lane(e, places, lane), word_in_array(staged_word_at(e, 0), lane), uniform);
        sequence_end_each(&e->sequence);
        return;
    }
    FOR_EACH_LANE(lane)
        add_to_lane(e, place_of_lane(e, places, lane), address_plus(staged_word_at(e, 0), (int64_t)lane * WORD_BYTES),
                    uniform);
}
