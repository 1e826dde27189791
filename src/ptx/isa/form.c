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

/* MOD_NONE if there is none. The word has "::" where the name has "_". */
static enum modifier modifier_named(struct text word)
{
    char name[32];
    size_t length = 0;
    for (size_t i = 0; i < word.length && length + 1 < sizeof name; i += word.start[i] == ':' ? 2 : 1)
        name[length++] = word.start[i] == ':' ? '_' : word.start[i];
    name[length] = '\0';
    for (int modifier = MOD_NONE + 1; modifier < MODIFIER_COUNT; modifier++)
        if (modifier_names[modifier][0] == name[0] && strcmp(modifier_names[modifier], name) == 0)
            return (enum modifier)modifier;
    return MOD_NONE;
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

static bool has_name(const struct form *form, const struct mnemonic *opcode)
{
    return form->syntax[0] == opcode->name.start[0] && text_equals(form_name(form), opcode->name);
}

/* Each place in the syntax takes the first word left that fits it. Returns whether every required place found one. */
static bool place_words(const struct form *form, const struct mnemonic *opcode, uint64_t *words_left)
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

static bool matches(const struct form *form, const struct mnemonic *opcode)
{
    uint64_t words_left = 0;
    return has_name(form, opcode) && place_words(form, opcode, &words_left) && !words_left;
}

const struct form *form_next_match(struct form_cursor *cursor, const struct mnemonic *opcode)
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

/* GOING, once each row names its opcode. */
static void identify(const struct form *form, const struct mnemonic *mnemonic, struct op *op)
{
    static const struct {
        const char *start, *inside;
        enum opcode opcode;
    } rows[] = {
        {"mov.u64 d", "", OP_read_special},
        {"mov", "d, <a>", OP_pack},
        {"mov", "d, a*2", OP_pack},
        {"mov", "<d>", OP_unpack},
        {"mov", "d*2", OP_unpack},
        {"movmatrix", "", OP_transpose_matrix},
        {"mov", "", OP_move},
        {"cvta.to", "", OP_from_generic},
        {"cvta{", "", OP_to_generic},
        {"cvta", "", OP_to_generic},
        {"isspacep", "", OP_is_in_space},
        {"addc", "", OP_add_with_carry},
        {"add", "", OP_add},
        {"subc", "", OP_subtract_with_carry},
        {"sub", "", OP_subtract},
        {"mul24", "", OP_multiply_24},
        {"mul.hi", "", OP_multiply_high},
        {"mul", "", OP_multiply},
        {"madc", "", OP_multiply_add_with_carry},
        {"mad24", "", OP_multiply_add_24},
        {"mad.hi", "", OP_multiply_add_high},
        {"mad.lo", "", OP_multiply_add},
        {"mad.wide", "", OP_multiply_add},
        {"mad", "", OP_fma},
        {"fma", "", OP_fma},
        {"sad", "", OP_add_distance},
        {"div", "", OP_divide},
        {"rem", "", OP_remainder},
        {"abs", "", OP_absolute},
        {"neg", "", OP_negate},
        {"min", "", OP_minimum},
        {"max", "", OP_maximum},
        {"dp4a", "", OP_dot_4},
        {"dp2a", "", OP_dot_2},
        {"and", "", OP_and},
        {"or", "", OP_or},
        {"xor", "", OP_xor},
        {"not", "", OP_not},
        {"cnot", "", OP_logical_not},
        {"lop3", "", OP_logic_3},
        {"shl", "", OP_shift_left},
        {"shr", "", OP_shift_right},
        {"shf.l", "", OP_funnel_shift_left},
        {"shf.r", "", OP_funnel_shift_right},
        {"popc", "", OP_count_bits},
        {"clz", "", OP_count_leading_zeros},
        {"brev", "", OP_reverse_bits},
        {"bfind", "", OP_find_top_bit},
        {"fns", "", OP_find_nth_bit},
        {"bfe", "", OP_extract_field},
        {"bfi", "", OP_insert_field},
        {"szext", "", OP_extend_field},
        {"bmsk", "", OP_field_mask},
        {"prmt", "", OP_permute_bytes},
        {"sqrt", "", OP_square_root},
        {"rcp", "", OP_reciprocal},
        {"rsqrt", "", OP_reciprocal_square_root},
        {"sin", "", OP_sine},
        {"cos", "", OP_cosine},
        {"lg2", "", OP_log2},
        {"ex2", "", OP_exp2},
        {"tanh", "", OP_tanh},
        {"testp", "", OP_test_float},
        {"copysign", "", OP_copy_sign},
        {"setp", "", OP_compare},
        {"setmaxnreg", "", OP_set_register_limit},
        {"set", "", OP_compare_to_value},
        {"selp", "", OP_select},
        {"slct", "", OP_select_by_sign},
        {"cvt", "", OP_convert},
        {"ldmatrix", "", OP_load_matrix},
        {"ld", "", OP_load},
        {"stmatrix", "", OP_store_matrix},
        {"st.async", "", OP_async_store},
        {"stacksave", "", OP_stack_save},
        {"stackrestore", "", OP_stack_restore},
        {"st", "", OP_store},
        {"prefetch", "", OP_prefetch},
        {"griddep", "", OP_grid_dependency},
        {"applypriority", "", OP_cache_hint},
        {"discard", "", OP_cache_hint},
        {"createpolicy", "", OP_create_policy},
        {"membar", "", OP_fence},
        {"fence", "", OP_fence},
        {"atom", "", OP_atomic},
        {"red.async", "", OP_async_reduce},
        {"redux", "", OP_warp_reduce},
        {"red", "", OP_atomic},
        {"bra", "", OP_branch},
        {"brx", "", OP_jump_by_table},
        {"call", "", OP_call},
        {"ret", "", OP_return},
        {"exit", "", OP_exit},
        {"trap", "", OP_trap},
        {"brkpt", "", OP_trap},
        {"bar.warp", "", OP_sync_warp},
        {"barrier.cluster.arrive", "", OP_cluster_arrive},
        {"barrier.cluster.wait", "", OP_cluster_wait},
        {"bar", "", OP_barrier},
        {"nanosleep", "", OP_sleep},
        {"pmevent", "", OP_nop},
        {"alloca", "", OP_stack_allocate},
        {"shfl", "", OP_shuffle},
        {"vote", "ballot", OP_ballot},
        {"vote", "", OP_vote},
        {"match.any", "", OP_match_any},
        {"match.all", "", OP_match_all},
        {"elect", "", OP_elect},
        {"activemask", "", OP_active_mask},
        {"cp.async.bulk.prefetch", "", OP_prefetch},
        {"cp.async.bulk.commit", "", OP_bulk_commit},
        {"cp.async.bulk.wait", "", OP_bulk_wait},
        {"cp.async.bulk", "", OP_bulk_copy},
        {"cp.async.commit", "", OP_async_commit},
        {"cp.async.wait", "", OP_async_wait},
        {"cp.async.mbarrier", "", OP_async_arrive},
        {"cp", "", OP_async_copy},
        {"mbarrier.init", "", OP_mbarrier_init},
        {"mbarrier.inval", "", OP_mbarrier_invalidate},
        {"mbarrier.arrive", "expect_tx", OP_mbarrier_arrive_expect},
        {"mbarrier.arrive", "", OP_mbarrier_arrive},
        {"mbarrier.expect", "", OP_mbarrier_expect},
        {"mbarrier.complete", "", OP_mbarrier_complete},
        {"mbarrier.t", "", OP_mbarrier_test},
        {"mbarrier.p", "", OP_mbarrier_pending_count},
        {"mapa", "", OP_map_to_peer},
        {"getctarank", "", OP_rank_of_address},
        {"tensormap.replace", "", OP_tensor_map_replace},
        {"tensormap", "", OP_tensor_map_publish},
        {"vadd", "", OP_video_add},
        {"vsub", "", OP_video_subtract},
        {"vabsdiff", "", OP_video_distance},
        {"vmin", "", OP_video_minimum},
        {"vmax", "", OP_video_maximum},
        {"vavrg", "", OP_video_average},
        {"vshl", "", OP_video_shift_left},
        {"vshr", "", OP_video_shift_right},
        {"vset", "", OP_video_compare},
        {"vmad", "", OP_video_multiply_add},
        {"mma", "", OP_mma},
        {"wmma.mma", "", OP_mma},
        {"wmma.load", "", OP_load_fragment},
        {"wmma.store", "", OP_store_fragment},
        {"wgmma.mma", "", OP_wgmma},
        {"wgmma.fence", "", OP_wgmma_fence},
        {"wgmma.commit", "", OP_wgmma_commit},
        {"wgmma.wait", "", OP_wgmma_wait},
        {"tex", "", OP_texture_fetch},
        {"tld4", "", OP_texture_fetch},
        {"txq", "", OP_texture_query},
        {"suq", "", OP_surface_query},
        {"istypep", "", OP_test_handle},
        {"suld", "", OP_surface_load},
        {"sust", "", OP_surface_store},
        {"sured", "", OP_surface_reduce},
    };
    size_t row = 0;
    while (!form->custom &&
           (strncmp(form->syntax, rows[row].start, strlen(rows[row].start)) || !strstr(form->syntax, rows[row].inside)))
        row++;
    op->opcode = form->custom ? OP_custom : rows[row].opcode;
    op->detail = form->custom ? &form->detail : op->detail;
    if (op->opcode == OP_fence && form->meaning == only_timing)
        op->opcode = OP_proxy_fence;
    if (op->opcode == OP_multiply_add_high && op_has(op, MOD_lo))
        op->opcode = OP_multiply_add;
    if (op->opcode == OP_to_generic && mnemonic->word_count == 3)
        op->opcode = OP_from_generic;
    if (text_is(form_name(form), "ldu"))
        op_add_modifier(op, MOD_uniform);
    if (text_is(form_name(form), "bar"))
        op_add_modifier(op, MOD_aligned);
    if (strstr(form->syntax, "e:pred"))
        op_add_modifier(op, MOD_ignore_source);
    if (form->flags & COPIES_TO_PEER)
        op_add_modifier(op, MOD_to_peer);
    if (op->opcode == OP_convert && form->flags & WIDER_RESULTS)
        op_add_modifier(op, MOD_extend);
    op->may_inline = form->native;
    op->code_file = op->unit ? op->unit->name : NULL;
    op->is_for_debugging = op->unit && op->unit->is_for_debugging;
}

void form_decode(const struct form *form, const struct mnemonic *opcode, enum simd_level simd, struct op *op)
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
        struct text rest = word;
        enum modifier modifier = modifier_named(word), family = modifier_named(text_split(&rest, ':'));
        if (type_named(word) != TYPE_NONE) {
            if (types++ - 1 < COUNT_OF(op->middle_types))
                op->middle_types[types - 2] = type_named(word);
            op->last_type = type_named(word);
            op->type = op->type == TYPE_NONE ? op->last_type : op->type;
        } else if (is_among(word, text_of("v2|v4|v8"))) {
            op->vector = (uint8_t)(word.start[1] - '0');
        } else if (modifier != MOD_NONE || family != MOD_NONE) {
            op_add_modifier(op, modifier ?: family);
            op_add_modifier(op, family ?: modifier);
        } else if (op->space == SPACE_GENERIC) {
            op->space = space_named(word);
        }
    }
    identify(form, opcode, op);
    const struct meaning *meaning = form->meaning;
    while (meaning->run[0] && meaning->type != TYPE_NONE && meaning->type != ptx_types[op->last_type].element)
        meaning++;
    op->run = meaning->run[simd];
}

void opcode_append(const struct mnemonic *opcode, struct error *error)
{
    error_append(error, "%.*s", TEXT_ARGUMENTS(opcode->name));
    for (size_t i = 0; i < opcode->word_count; i++)
        error_append(error, ".%.*s", TEXT_ARGUMENTS(opcode->words[i]));
}

static const char *reason_to_refuse(const struct mnemonic *opcode)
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

static struct near_miss find_near_miss(const struct mnemonic *opcode)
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

bool form_may_be_missing(const struct mnemonic *opcode, bool is_from_newer_isa)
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

void form_explain_mismatch(const struct mnemonic *opcode, struct error *error)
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
