#include "jit/translation.h"

#include "jit/emit/chunk.h"

#include <stdlib.h>
#include <strings.h>

/* The interpreter takes about as long to go through a kernel so many times, and to perform so many more instructions,
 * as the JIT does to plan and compile it. */
enum { HOT_PASSES = 256, LEAST_HOT_INSTRUCTIONS = 1 << 14 };

/* The same for compiled code, before a special translation is worth making. A kernel may have so many of those. */
enum { SPECIAL_PASSES = 8192, MOST_SPECIALS = 64 };

/* Code is never freed before its kernel, as another thread may be in it. */
struct kept_code {
    struct compiled_code code;
    struct kept_code *older;
};

/* Makes room for more code. Null when out of memory. */
static struct compiled_code *keep_more_code(struct translation *translation, struct error *error)
{
    struct kept_code *kept = calloc(1, sizeof *kept);
    if (!kept) {
        error_write(error, "out of memory");
        return NULL;
    }
    kept->older = atomic_exchange(&translation->code, kept);
    return &kept->code;
}

/* Null if the kernel is too large, or if a special translation would be no better. */
static struct plan *make_plan(struct translation *translation, struct error *error)
{
    struct plan *plan = plan_create(translation->kernel, translation->block, &translation->assumptions, error);
    const struct translation *general = translation->general;
    if (plan && (!general || plan->irregular_accesses < general->plan->irregular_accesses))
        return plan;
    plan_free(plan);
    translation->is_abandoned = true;
    return NULL;
}

static bool give_code(struct translation *translation, struct plan *plan, struct error *error)
{
    struct compiled_code *code = keep_more_code(translation, error);
    if (!code || !compile_stubs(plan, code, error)) {
        plan_free(plan);
        return false;
    }
    atomic_store_explicit(&translation->plan, plan, memory_order_release);
    return true;
}

static bool compile(struct translation *translation, struct chunk *chunk, struct error *error)
{
    struct compiled_code *code = keep_more_code(translation, error);
    return code && compile_chunk(translation->plan, chunk, code, error);
}

void translation_warm_up(struct translation *translation, uint64_t instructions)
{
    if (atomic_load_explicit(&translation->coldness, memory_order_relaxed) <= 0)
        return;
    int64_t coldness = atomic_fetch_sub(&translation->coldness, (int64_t)instructions);
    bool is_first_to_find_it_hot = coldness > 0 && coldness <= (int64_t)instructions;
    if (!is_first_to_find_it_hot)
        return;
    struct error ignored;
    struct plan *plan = make_plan(translation, &ignored);
    if (plan)
        give_code(translation, plan, &ignored);
}

void translation_warm_chunk(struct translation *translation, struct chunk *chunk, uint64_t ops)
{
    if (atomic_fetch_sub_explicit(&chunk->coldness, (int64_t)ops, memory_order_relaxed) > (int64_t)ops)
        return;
    struct error ignored;
    if (atomic_exchange(&chunk->awaits_compiler, false))
        compile(translation, chunk, &ignored);
}

/* A kernel that has no plan is too large, and is interpreted. */
static bool compile_at_once(struct translation *translation, struct error *error)
{
    translation->coldness = 0;
    struct plan *plan = make_plan(translation, error);
    if (!plan)
        return true;
    if (!give_code(translation, plan, error))
        return false;
    FOR_EACH_ITEM(chunk, &plan->chunks) {
        chunk->awaits_compiler = false;
        if (!compile(translation, chunk, error))
            return false;
    }
    return true;
}

/* Special translations */

/* Null when out of memory, or if the kernel has too many. The lock must be held. */
static struct translation *find_special(struct translation *general, const struct assumptions *assumptions)
{
    for (struct translation *each = general->specials; each; each = each->next)
        if (each->assumptions.warps_are_inside == assumptions->warps_are_inside &&
            memcmp(each->assumptions.parameters, assumptions->parameters, sizeof assumptions->parameters) == 0)
            return each;
    struct translation *made = general->special_count < MOST_SPECIALS ? malloc(sizeof *made) : NULL;
    if (!made)
        return NULL;
    *made = (struct translation){.coldness = SPECIAL_PASSES * (int64_t)general->kernel->ops.count,
                                 .kernel = general->kernel,
                                 .block = general->block,
                                 .next = general->specials,
                                 .general = general,
                                 .assumptions = *assumptions};
    general->specials = made;
    general->special_count++;
    struct error ignored;
    if (general->compiles_at_once)
        compile_at_once(made, &ignored);
    return made;
}

struct translation *translation_special_for(struct translation *general, const struct launch *launch)
{
    const struct plan *plan = general->plan;
    if (!plan->irregular_accesses || (!plan->wanted_parameters && !plan->wants_warps_inside))
        return NULL;
    struct assumptions assumptions = {.known_parameters = plan->wanted_parameters,
                                      .warps_are_inside = plan->wants_warps_inside};
    FOR_EACH_BIT(word, plan->wanted_parameters)
        memcpy(&assumptions.parameters[word], launch->parameters + word * sizeof(uint32_t), sizeof(uint32_t));
    pthread_mutex_lock(&general->lock);
    struct translation *special = find_special(general, &assumptions);
    if (special && special->is_abandoned && assumptions.warps_are_inside && assumptions.known_parameters) {
        assumptions.warps_are_inside = false;
        special = find_special(general, &assumptions);
    }
    pthread_mutex_unlock(&general->lock);
    return special && !special->is_abandoned ? special : NULL;
}

/* First translations */

/* Frees a list of translations. */
static void free_all(struct translation *translation)
{
    for (struct translation *next = NULL; translation; translation = next) {
        next = translation->next;
        free_all(translation->specials);
        for (struct kept_code *kept = translation->code, *older = NULL; kept; kept = older) {
            older = kept->older;
            compiled_code_free(&kept->code);
            free(kept);
        }
        plan_free(translation->plan);
        free(translation);
    }
}

static void free_translations(struct kernel *kernel)
{
    free_all(kernel->translations);
    kernel->translations = NULL;
}

static struct translation *find_translation(const struct kernel *kernel, struct extent block)
{
    for (struct translation *each = kernel->translations; each; each = each->next)
        if (memcmp(&each->block, &block, sizeof block) == 0)
            return each;
    return NULL;
}

bool jit_translate(enum jit_mode mode, const struct launch *launch, struct translation **translation,
                   struct error *error)
{
    struct kernel *kernel = (struct kernel *)launch->kernel;
    *translation = NULL;
    if (mode == JIT_OFF || kernel->simd == SIMD_PORTABLE)
        return true;
    *translation = find_translation(kernel, launch->block);
    if (*translation)
        return true;
    struct translation *made = malloc(sizeof *made);
    if (!made)
        return error_set(error, "out of memory");
    *made = (struct translation){.coldness = LEAST_HOT_INSTRUCTIONS + HOT_PASSES * (int64_t)kernel->ops.count,
                                 .kernel = kernel,
                                 .block = launch->block,
                                 .compiles_at_once = mode == JIT_ALWAYS,
                                 .next = kernel->translations,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    kernel->translations = made;
    kernel->free_translations = free_translations;
    *translation = made;
    return mode != JIT_ALWAYS || compile_at_once(made, error);
}

bool jit_choose_mode(enum jit_mode *mode, struct error *error)
{
    static const struct {
        const char *name;
        enum jit_mode mode;
    } choices[] = {{"", JIT_AUTO}, {"off", JIT_OFF}, {"auto", JIT_AUTO}, {"always", JIT_ALWAYS}};
    if (*mode != JIT_UNSET)
        return true;
    const char *given = getenv("HEDDLE_JIT");
    struct text wanted = text_trim(text_of(given ?: ""));
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (wanted.length == strlen(choices[i].name) &&
            strncasecmp(wanted.start, choices[i].name, wanted.length) == 0) {
            *mode = choices[i].mode;
            return true;
        }
    return error_set(error, "HEDDLE_JIT=%s: expected off, auto or always", given);
}
