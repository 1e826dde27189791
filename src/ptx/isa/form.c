#include "ptx/isa/form.h"

#include "ptx/isa/shape.h"

const struct form *const form_tables[] = {
    move_forms,          load_store_forms, integer_forms,     half_forms,    float_forms,      bit_forms,
    compare_forms,       convert_forms,    control_forms,     atomic_forms,  collective_forms, video_forms,
    asynchronous_forms,  bulk_forms,       tensor_map_forms,  cluster_forms, texture_forms,    surface_forms,
    texture_query_forms, mma_forms,        matrix_move_forms, wmma_forms,    wgmma_forms,      NULL};

static const struct {
    const char *name, *words;
} groups[] = {
    {"$int", "s32|u32|s64|u64|s16|u16"},
    {"$word", "s32|u32|s64|u64"},
    {"$bits", "b32|b64|b16"},
    {"$float", "f32|f64"},
    {"$half", "f16|f16x2"},
    {"$bfloat", "bf16|bf16x2"},
    {"$any", "$int|$bits|$float"},
    {"$memory", "$any|b8|u8|s8"},
    {"$rnd", "rn|rz|rm|rp"},
    {"$irnd", "rni|rzi|rmi|rpi"},
    {"$bool", "and|or|xor"},
    {"$icmp", "eq|ne|lt|le|gt|ge|lo|ls|hi|hs"},
    {"$fcmp", "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"},
    {"$shared", "shared|shared::cta|shared::cluster"},
    {"$space", "global|$shared|local|const|param|param::entry|param::func"},
    {"$scope", "cta|cluster|gpu|sys"},
    {"$evict1", "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate"},
    {"$evict2", "L2::evict_normal|L2::evict_first|L2::evict_last"},
    {"$prefetch", "L2::64B|L2::128B|L2::256B"},
};

/* Instructions of the ISA with no row, which must not be taken for misspellings. */
static const struct {
    const char *words, *reason;
} refusals[] = {
    {"multimem", "it reaches the memories of several GPUs, and Heddle has one"},
    {"2dms|a2dms", "only a graphics API can make a multi-sample texture"},
    {"tcgen05|clusterlaunchcontrol", "it came after sm_90a; code built for an older -arch may avoid it"},
};

enum modifier modifier_named(struct text word)
{
    static const struct text names[] = {
#define X(name) {#name, sizeof #name - 1},
        MODIFIERS(X)
#undef X
    };
    struct text name = text_split(&word, ':');
    enum modifier modifier = 0;
    while (modifier < MODIFIER_COUNT && !text_equals(name, names[modifier]))
        modifier++;
    return modifier;
}

struct text form_group(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (text_is(name, groups[i].name))
            return text_of(groups[i].words);
    return (struct text){0};
}

static bool is_among(struct text word, struct text choices)
{
    while (choices.length) {
        struct text choice = text_split(&choices, '|');
        if (choice.start[0] != '$') {
            if (text_equals(choice, word) || (choice.start[0] == 'm' && shape_fits_pattern(word, choice)))
                return true;
            continue;
        }
        if (is_among(word, form_group(choice)))
            return true;
    }
    return false;
}

struct text form_name(const struct form *form)
{
    return (struct text){form->syntax, strcspn(form->syntax, ".{ ")};
}

struct text form_operands(const struct form *form)
{
    return text_trim(text_of(form->syntax + strcspn(form->syntax, " ")));
}

static bool has_name(const struct form *form, const struct opcode *opcode)
{
    return form->syntax[0] == opcode->name.start[0] && text_equals(form_name(form), opcode->name);
}

/* Each place in the syntax takes the first word left that fits it. Returns whether every required place found one. */
static bool place_words(const struct form *form, const struct opcode *opcode, uint64_t *words_left)
{
    uint64_t types = 0;
    for (size_t i = 0; i < opcode->word_count; i++)
        types |= type_named(opcode->words[i]) != TYPE_NONE || is_layout(opcode->words[i]) ? bit_at(i) : 0;
    bool complete = true;
    *words_left = low_bits(opcode->word_count);
    for (const char *at = form->syntax + opcode->name.length; *at && *at != ' ';) {
        bool optional = *at == '{', found = false;
        at += optional + 1;
        struct text choices = {at, strcspn(at, ".{} ")};
        at += choices.length + optional;
        uint64_t later_types = *words_left & types & ((*words_left & types) - 1);
        FOR_EACH_BIT(i, *words_left & ~later_types) {
            found = is_among(opcode->words[i], choices);
            if (found) {
                *words_left &= ~bit_at(i);
                break;
            }
        }
        complete &= found || optional;
    }
    return complete;
}

bool form_takes_last_type(const struct form *form, enum ptx_type type)
{
    struct text words = {form->syntax, strcspn(form->syntax, " ")};
    const char *last = memrchr(words.start, '.', words.length);
    return last && is_among(text_of(ptx_types[type].name), text_after(words, (size_t)(last + 1 - words.start)));
}

static bool matches(const struct form *form, const struct opcode *opcode)
{
    uint64_t words_left = 0;
    return has_name(form, opcode) && place_words(form, opcode, &words_left) && !words_left;
}

const struct form *form_next_match(struct form_cursor *cursor, const struct opcode *opcode)
{
    for (; form_tables[cursor->table]; cursor->table++, cursor->row = 0)
        while (form_tables[cursor->table][cursor->row].syntax)
            if (matches(&form_tables[cursor->table][cursor->row++], opcode))
                return &form_tables[cursor->table][cursor->row - 1];
    while (cursor->custom && cursor->custom->syntax)
        if (matches(cursor->custom++, opcode))
            return cursor->custom - 1;
    return NULL;
}

void form_decode(const struct form *form, const struct opcode *opcode, enum simd_level simd, struct op *op)
{
    op->form = form;
    op->timing = form->timing;
    op->flow = form->flow;
    op->vector = 1;
    op->join = NO_JOIN;
    op->address_lanes = UINT32_MAX;
    op->shape = shape_of(opcode);
    op->acts_outside_sm = form->flags & ACTS_OUTSIDE_SM;
    op->is_irregular = form->describe || form->timing == TIMING_BULK_COPY || form->timing == TIMING_SHUFFLE;
    for (size_t i = 0, types = 0; i < opcode->word_count; i++) {
        struct text word = opcode->words[i];
        op->reaches_cluster |= text_is(word, "shared::cluster");
        enum modifier modifier = modifier_named(word);
        if (type_named(word) != TYPE_NONE) {
            if (types++ - 1 < COUNT_OF(op->middle_types))
                op->middle_types[types - 2] = type_named(word);
            op->last_type = type_named(word);
            op->type = op->type == TYPE_NONE ? op->last_type : op->type;
        } else if (is_among(word, text_of("v2|v4|v8"))) {
            op->vector = (uint8_t)(word.start[1] - '0');
        } else if (modifier != MODIFIER_COUNT) {
            bitset_add(op->modifiers, modifier);
        } else if (op->space == SPACE_GENERIC) {
            op->space = space_named(word);
        }
    }
    const struct meaning *meaning = form->meaning;
    while (meaning->run[0] && meaning->type != TYPE_NONE && meaning->type != ptx_types[op->last_type].element)
        meaning++;
    op->run = meaning->run[simd];
}

void opcode_append(const struct opcode *opcode, struct error *error)
{
    error_append(error, "%.*s", TEXT_ARGUMENTS(opcode->name));
    for (size_t i = 0; i < opcode->word_count; i++)
        error_append(error, ".%.*s", TEXT_ARGUMENTS(opcode->words[i]));
}

static const char *reason_to_refuse(const struct opcode *opcode)
{
    for (size_t row = 0; row < COUNT_OF(refusals); row++)
        for (size_t i = 0; i <= opcode->word_count; i++)
            if (is_among(i ? opcode->words[i - 1] : opcode->name, text_of(refusals[row].words)))
                return refusals[row].reason;
    return NULL;
}

/* What the rows that have an opcode's name make of its words. */
struct near_miss {
    const struct form *named; /* the first such row, or null */
    uint64_t never_placed;    /* the words that none of them takes */
    struct nearest_name nearest;
};

static struct near_miss find_near_miss(const struct opcode *opcode)
{
    struct near_miss miss = {.never_placed = low_bits(opcode->word_count), .nearest = {.typed = opcode->name}};
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *form = *table; form->syntax; form++) {
            nearest_name_offer(&miss.nearest, form_name(form));
            if (!has_name(form, opcode))
                continue;
            uint64_t words_left = 0;
            place_words(form, opcode, &words_left);
            miss.never_placed &= words_left;
            miss.named = miss.named ?: form;
        }
    return miss;
}

bool form_may_be_missing(const struct opcode *opcode, bool is_from_newer_isa)
{
    if (reason_to_refuse(opcode))
        return true;
    struct near_miss miss = find_near_miss(opcode);
    if (!miss.named)
        return is_from_newer_isa && miss.nearest.distance != 1;
    if (miss.never_placed)
        return is_from_newer_isa;
    /* Arithmetic has few combinations of words, but the rest has more than the rows are sure to cover. */
    return miss.named->timing > TIMING_SPECIAL || text_is(opcode->name, "cvt");
}

void form_explain_mismatch(const struct opcode *opcode, struct error *error)
{
    struct near_miss miss = find_near_miss(opcode);
    error_write(error, "unsupported instruction \"");
    opcode_append(opcode, error);
    error_append(error, "\"");
    if (reason_to_refuse(opcode))
        error_append(error, ": %s", reason_to_refuse(opcode));
    else if (!miss.named && miss.nearest.distance == 1)
        nearest_name_suggest(&miss.nearest, error);
    else if (miss.named && miss.never_placed)
        error_append(error, ": %.*s takes no .%.*s here", TEXT_ARGUMENTS(opcode->name),
                     TEXT_ARGUMENTS(opcode->words[lowest_bit(miss.never_placed)]));
    else if (miss.named)
        error_append(error, ": a qualifier or a type is missing, or these do not go together");
}
