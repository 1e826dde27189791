/* Fits a mnemonic's words to the forms, makes an operation of the two, and says why if no form fits. */
#include "ptx/isa/form.h"

#include "exec/ops/handlers.h"
#include "ptx/isa/shape.h"

const struct form *const form_tables[] = {
    move_forms,    load_store_forms,  integer_forms, float_forms,      bit_forms,     compare_forms,
    convert_forms, control_forms,     atomic_forms,  collective_forms, video_forms,   asynchronous_forms,
    bulk_forms,    tensor_map_forms,  cluster_forms, texture_forms,    surface_forms, texture_query_forms,
    mma_forms,     matrix_move_forms, wmma_forms,    wgmma_forms,      NULL};

/* The groups of words that a form's syntax may name. */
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

/* Matching */

struct text form_group(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (text_is(name, groups[i].name))
            return text_of(groups[i].words);
    return (struct text){0};
}

/* Whether a word is one of some choices, which have "|" between them and may be groups or patterns of shapes. */
static bool is_among(struct text word, struct text choices)
{
    while (choices.length) {
        struct text choice = text_split(&choices, '|');
        if (choice.start[0] == '$' ? is_among(word, form_group(choice)) : text_equals(choice, word))
            return true;
        if (choice.start[0] == 'm' && shape_fits_pattern(word, choice))
            return true;
    }
    return false;
}

struct text form_name(const struct form *form)
{
    return (struct text){.start = form->syntax, .length = strcspn(form->syntax, ".{ ")};
}

struct text form_operands(const struct form *form)
{
    return text_trim(text_of(form->syntax + strcspn(form->syntax, " ")));
}

static bool has_name(const struct form *form, const struct mnemonic *mnemonic)
{
    return form->syntax[0] == mnemonic->name.start[0] && text_equals(form_name(form), mnemonic->name);
}

/* The words whose order matters, which are the types and the layouts, as a bit for each. */
static uint64_t ordered_words(const struct mnemonic *mnemonic)
{
    uint64_t ordered = 0;
    for (size_t i = 0; i < mnemonic->word_count; i++)
        if (type_named(mnemonic->words[i]) != TYPE_NONE || is_layout(mnemonic->words[i]))
            ordered |= bit_at(i);
    return ordered;
}

/* The bit of the first of some words that is among the choices, or 0. */
static uint64_t first_word_among(const struct mnemonic *mnemonic, uint64_t words, struct text choices)
{
    FOR_EACH_BIT(i, words)
        if (is_among(mnemonic->words[i], choices))
            return bit_at(i);
    return 0;
}

/* How well a mnemonic's words fit a form that has its name. */
struct word_fit {
    bool is_complete;    /* every place in the syntax that needs a word has found one */
    uint64_t words_left; /* a bit for each word that has found no place */
};

/* Each place in the syntax takes the first word left that fits it. */
static struct word_fit fit_words(const struct form *form, const struct mnemonic *mnemonic)
{
    uint64_t ordered = ordered_words(mnemonic);
    struct word_fit fit = {.is_complete = true, .words_left = low_bits(mnemonic->word_count)};
    for (const char *at = form->syntax + mnemonic->name.length; *at && *at != ' ';) {
        bool is_optional = *at == '{';
        at += is_optional ? strlen("{.") : strlen(".");
        struct text choices = {.start = at, .length = strcspn(at, ".{} ")};
        at += choices.length + is_optional;

        /* Of the ordered words, only the first that is left may be taken. */
        uint64_t ordered_left = fit.words_left & ordered;
        uint64_t must_wait = ordered_left & (ordered_left - 1);
        uint64_t taken = first_word_among(mnemonic, fit.words_left & ~must_wait, choices);
        fit.words_left &= ~taken;
        fit.is_complete &= taken || is_optional;
    }
    return fit;
}

static bool matches(const struct form *form, const struct mnemonic *mnemonic)
{
    if (!has_name(form, mnemonic))
        return false;
    struct word_fit fit = fit_words(form, mnemonic);
    return fit.is_complete && !fit.words_left;
}

const struct form *form_next_match(struct form_cursor *cursor, const struct mnemonic *mnemonic)
{
    for (; form_tables[cursor->table]; cursor->table++) {
        const struct form *table = form_tables[cursor->table];
        for (size_t row = cursor->row; table[row].syntax; row++)
            if (matches(&table[row], mnemonic)) {
                cursor->row = row + 1;
                return &table[row];
            }
        cursor->row = 0;
    }
    while (cursor->custom && cursor->custom->syntax) {
        const struct form *form = cursor->custom++;
        if (matches(form, mnemonic))
            return form;
    }
    return NULL;
}

/* Decoding */

/* Whether a word is a modifier's name, with "::" wherever that has a "_" and the word has none. */
static bool spells(struct text word, const char *name)
{
    size_t at = 0;
    for (; at < word.length && *name; name++) {
        bool is_separator = word.start[at] == ':';
        if (*name != (is_separator ? '_' : word.start[at]))
            return false;
        at += is_separator ? strlen("::") : 1;
    }
    return at == word.length && !*name;
}

/* Gives an operation the modifier that a word spells, if there is one. */
static void keep_modifier(struct op *op, struct text word)
{
    for (int modifier = MOD_NONE + 1; modifier < MODIFIER_COUNT; modifier++)
        if (modifier_names[modifier][0] == word.start[0] && spells(word, modifier_names[modifier])) {
            op_add_modifier(op, (enum modifier)modifier);
            return;
        }
}

/* `place` counts the types before this one. */
static void keep_type(struct op *op, enum ptx_type type, size_t place)
{
    if (place == 0)
        op->type = type;
    else if (place <= COUNT_OF(op->middle_types))
        op->middle_types[place - 1] = type;
    op->last_type = type;
}

/* For a word that is no type. A copy names two state spaces, and the operation keeps the first. */
static void keep_qualifier(struct op *op, struct text word)
{
    if (is_among(word, text_of("v2|v4|v8"))) {
        op->vector = (uint8_t)(word.start[1] - '0');
        return;
    }
    enum space space = space_named(word);
    if (space != SPACE_GENERIC) {
        if (op->space == SPACE_GENERIC)
            op->space = space;
        op->reaches_cluster |= text_is(word, "shared::cluster");
        return;
    }
    keep_modifier(op, word);
    /* A word such as sp::ordered_metadata is a kind of .sp, and so gives that modifier too. */
    struct text rest = word;
    struct text family = text_split(&rest, ':');
    if (rest.length)
        keep_modifier(op, family);
}

void form_decode(const struct form *form, const struct mnemonic *mnemonic, enum simd_level simd, struct op *op)
{
    op->opcode = form->opcode;
    op->shape = shape_of(mnemonic);
    for (size_t i = 0, types = 0; i < mnemonic->word_count; i++) {
        enum ptx_type type = type_named(mnemonic->words[i]);
        if (type != TYPE_NONE)
            keep_type(op, type, types++);
        else if (!form->custom) /* A plug-in's other words are only part of its instruction's name. */
            keep_qualifier(op, mnemonic->words[i]);
    }
    if (form->implies != MOD_NONE)
        op_add_modifier(op, form->implies);
    if (form->custom)
        op->detail = form->custom;
    op_complete(op);
    op_choose_handler(op, simd);
}

/* Explaining a mismatch */

/* Instructions of the ISA with no form, which must not be taken for misspellings. */
static const struct {
    const char *words, *reason;
} refusals[] = {
    {"multimem", "it reaches the memories of several GPUs, and Heddle has one"},
    {"2dms|a2dms", "only a graphics API can make a multi-sample texture"},
    {"tcgen05|clusterlaunchcontrol", "it came after sm_90a; code built for an older -arch may avoid it"},
};

void opcode_append(const struct mnemonic *mnemonic, struct error *error)
{
    error_append(error, "%.*s", TEXT_ARGUMENTS(mnemonic->name));
    for (size_t i = 0; i < mnemonic->word_count; i++)
        error_append(error, ".%.*s", TEXT_ARGUMENTS(mnemonic->words[i]));
}

/* Why Heddle has no form for an instruction of the ISA; null if it is not one of those. */
static const char *reason_to_refuse(const struct mnemonic *mnemonic)
{
    for (size_t row = 0; row < COUNT_OF(refusals); row++) {
        struct text words = text_of(refusals[row].words);
        if (is_among(mnemonic->name, words) || first_word_among(mnemonic, low_bits(mnemonic->word_count), words))
            return refusals[row].reason;
    }
    return NULL;
}

/* What the forms that have a mnemonic's name make of its words. */
struct near_miss {
    const struct form *named; /* the first such form, or null */
    uint64_t never_placed;    /* the words that none of them takes */
    struct nearest_name nearest;
};

static struct near_miss find_near_miss(const struct mnemonic *mnemonic)
{
    struct near_miss miss = {.never_placed = low_bits(mnemonic->word_count), .nearest = {.typed = mnemonic->name}};
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *form = *table; form->syntax; form++) {
            nearest_name_offer(&miss.nearest, form_name(form));
            if (!has_name(form, mnemonic))
                continue;
            miss.never_placed &= fit_words(form, mnemonic).words_left;
            if (!miss.named)
                miss.named = form;
        }
    return miss;
}

bool form_may_be_missing(const struct mnemonic *mnemonic, bool is_from_newer_isa)
{
    if (reason_to_refuse(mnemonic))
        return true;
    struct near_miss miss = find_near_miss(mnemonic);
    if (!miss.named)
        return is_from_newer_isa && miss.nearest.distance != 1;
    if (miss.never_placed)
        return is_from_newer_isa;
    /* Arithmetic has few combinations of words, but the rest has more than the forms are sure to cover. */
    enum opcode opcode = miss.named->opcode;
    return !(opcode_table[opcode].effects & EFFECT_ON_ALU) || opcode == OP_convert;
}

void form_explain_mismatch(const struct mnemonic *mnemonic, struct error *error)
{
    struct near_miss miss = find_near_miss(mnemonic);
    const char *reason = reason_to_refuse(mnemonic);
    error_write(error, "unsupported instruction \"");
    opcode_append(mnemonic, error);
    error_append(error, "\"");
    if (reason)
        error_append(error, ": %s", reason);
    else if (!miss.named && miss.nearest.distance == 1)
        nearest_name_suggest(&miss.nearest, error);
    else if (miss.named && miss.never_placed)
        error_append(error, ": %.*s takes no .%.*s here", TEXT_ARGUMENTS(mnemonic->name),
                     TEXT_ARGUMENTS(mnemonic->words[lowest_bit(miss.never_placed)]));
    else if (miss.named)
        error_append(error, ": a qualifier or a type is missing, or these do not go together");
}
