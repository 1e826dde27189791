/* Decides what to compile and when, and owns the thread that does it. */
#include "jit/backend.h"
#include "jit/translation.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* The interpreter takes about as long over these as LLVM does to load and to compile a small kernel. */
enum { HOT_INSTRUCTIONS = 4 << 20 };

struct jit {
    enum jit_mode mode;
    char module[PATH_MAX];
    const struct backend_calls *calls;
    struct backend *backend;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* over all below, and the flags of translations and chunks */
    pthread_cond_t changed;
    struct translation *cold, *hot; /* lists; the hot ones that ran last come first */
    struct translation *in_hand;    /* that the thread is working on, without the lock */
    bool is_busy, has_stopped;
};

static void enlist(struct translation **list, struct translation *translation)
{
    translation->link = list;
    translation->next = *list;
    if (*list)
        (*list)->link = &translation->next;
    *list = translation;
}

static void delist(struct translation *translation)
{
    *translation->link = translation->next;
    if (translation->next)
        translation->next->link = translation->link;
}

/* Leaves `folder` empty if there is no place for a cache. The XDG specification has a relative path ignored. */
static void find_cache_folder(char folder[PATH_MAX])
{
    const char *given = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    int length = PATH_MAX;
    if (given && given[0] == '/')
        length = snprintf(folder, PATH_MAX, "%s/heddle", given);
    else if (home && home[0] == '/')
        length = snprintf(folder, PATH_MAX, "%s/.cache/heddle", home);
    if (length >= PATH_MAX)
        folder[0] = '\0';
}

/* The module stays loaded, as LLVM cannot be unloaded safely. */
static bool open_backend(struct jit *jit, struct error *error)
{
    if (jit->backend)
        return true;
    void *module = dlopen(jit->module, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    jit->calls = module ? dlsym(module, "heddle_jit_backend") : NULL;
    if (!jit->calls)
        return error_set(error, "%s; the JIT is built only where configure finds LLVM (on Debian, llvm-19-dev)",
                         dlerror());
    char folder[PATH_MAX];
    find_cache_folder(folder);
    jit->backend = jit->calls->open(folder, error);
    return jit->backend;
}

static bool compile_chunk(struct jit *jit, struct plan *plan, struct chunk *chunk, struct error *error)
{
    compiled_code *code = jit->calls->compile(jit->backend, plan, chunk, error);
    atomic_store_explicit(&chunk->code, code, memory_order_release);
    return code;
}

/* A chunk that has become hot, and has not been compiled; or null. */
static struct chunk *waiting_chunk(const struct translation *translation)
{
    struct plan *plan = translation->plan;
    for (size_t i = 0; plan && i < plan->chunks.count; i++)
        if (!plan->chunks.items[i].was_tried && plan->chunks.items[i].coldness <= 0)
            return &plan->chunks.items[i];
    return NULL;
}

static bool has_work(const struct translation *translation)
{
    return !translation->was_planned || waiting_chunk(translation);
}

/* Plans a translation, or compiles one of its chunks. It is called with the lock held. What fails is left to the
 * interpreter. */
static void do_some_work(struct jit *jit, struct translation *translation)
{
    struct error ignored;
    struct chunk *chunk = waiting_chunk(translation);
    if (chunk)
        chunk->was_tried = true;
    else
        translation->was_planned = true;
    jit->in_hand = translation;
    pthread_mutex_unlock(&jit->lock);
    if (!chunk)
        translation->plan = plan_create(translation->kernel, translation->variant, &ignored);
    bool has_backend = open_backend(jit, &ignored);
    if (chunk && has_backend)
        compile_chunk(jit, translation->plan, chunk, &ignored);
    pthread_mutex_lock(&jit->lock);
    jit->has_stopped |= !has_backend;
    jit->in_hand = NULL;
    pthread_cond_broadcast(&jit->changed);
}

static void *serve(void *argument)
{
    struct jit *jit = argument;
    pthread_mutex_lock(&jit->lock);
    while (!jit->has_stopped) {
        struct translation *translation = jit->hot;
        while (translation && !has_work(translation))
            translation = translation->next;
        jit->is_busy = translation;
        if (translation)
            do_some_work(jit, translation);
        else
            pthread_cond_wait(&jit->changed, &jit->lock);
    }
    pthread_mutex_unlock(&jit->lock);
    return NULL;
}

/* Signals are for the program's own threads. */
static bool start_thread(struct jit *jit)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool has_started = pthread_create(&jit->thread, NULL, serve, jit) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return has_started;
}

void jit_note_work(struct translation *translation, uint64_t done, uint64_t expected)
{
    struct jit *jit = translation->jit;
    translation->instructions += done;
    if (jit->mode != JIT_AUTO || (!translation->is_hot && translation->instructions + expected < HOT_INSTRUCTIONS))
        return;
    pthread_mutex_lock(&jit->lock);
    translation->is_hot = true;
    if (!jit->has_stopped && has_work(translation)) {
        /* What runs now goes first. */
        delist(translation);
        enlist(&jit->hot, translation);
        if (!jit->has_thread)
            jit->has_thread = start_thread(jit);
        jit->has_stopped = !jit->has_thread;
        jit->is_busy = true;
        pthread_cond_broadcast(&jit->changed);
    }
    pthread_mutex_unlock(&jit->lock);
}

bool jit_is_busy(struct jit *jit)
{
    pthread_mutex_lock(&jit->lock);
    bool is_busy = jit->is_busy && !jit->has_stopped;
    pthread_mutex_unlock(&jit->lock);
    return is_busy;
}

/* A kernel that has no plan is too large, and is interpreted. */
static bool compile_at_once(struct translation *translation, struct error *error)
{
    struct plan *plan = plan_create(translation->kernel, translation->variant, error);
    translation->plan = plan;
    for (size_t i = 0; plan && i < plan->chunks.count; i++)
        if (!compile_chunk(translation->jit, plan, &plan->chunks.items[i], error))
            return false;
    return true;
}

/* Frees all of a kernel's translations, once the JIT's thread has put them down. */
static void translations_free(struct kernel *kernel)
{
    while (kernel->translations) {
        struct translation *translation = kernel->translations;
        struct jit *jit = translation->jit;
        kernel->translations = translation->next_of_kernel;
        pthread_mutex_lock(&jit->lock);
        delist(translation);
        while (jit->in_hand == translation)
            pthread_cond_wait(&jit->changed, &jit->lock);
        pthread_mutex_unlock(&jit->lock);
        plan_free(translation->plan);
        free(translation);
    }
}

static struct translation *find_translation(const struct kernel *kernel, struct plan_variant variant)
{
    for (struct translation *each = kernel->translations; each; each = each->next_of_kernel)
        if (memcmp(&each->variant.block, &variant.block, sizeof variant.block) == 0 &&
            each->variant.has_registered_memory == variant.has_registered_memory)
            return each;
    return NULL;
}

bool jit_translate(struct jit *jit, const struct launch *launch, struct translation **translation, struct error *error)
{
    struct kernel *kernel = (struct kernel *)launch->kernel;
    struct plan_variant variant = {.block = launch->block, .has_registered_memory = launch->memory->registered};
    *translation = find_translation(kernel, variant);
    if (*translation || jit->mode == JIT_OFF)
        return true;
    struct translation *made = malloc(sizeof *made);
    if (!made)
        return error_set(error, "out of memory");
    *made =
        (struct translation){.jit = jit, .kernel = kernel, .variant = variant, .next_of_kernel = kernel->translations};
    kernel->translations = made;
    kernel->free_translations = translations_free;
    *translation = made;
    pthread_mutex_lock(&jit->lock);
    enlist(&jit->cold, made);
    pthread_mutex_unlock(&jit->lock);
    return jit->mode != JIT_ALWAYS || compile_at_once(made, error);
}

static bool mode_from_environment(enum jit_mode *mode, struct error *error)
{
    static const struct {
        const char *name;
        enum jit_mode mode;
    } choices[] = {{"", JIT_AUTO}, {"off", JIT_OFF}, {"auto", JIT_AUTO}, {"always", JIT_ALWAYS}};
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

struct jit *jit_create(enum jit_mode mode, const char *module, struct error *error)
{
    if (mode == JIT_UNSET && !mode_from_environment(&mode, error))
        return NULL;
    struct jit *jit = malloc(sizeof *jit);
    if (!jit) {
        error_write(error, "out of memory");
        return NULL;
    }
    *jit = (struct jit){.mode = mode, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    snprintf(jit->module, sizeof jit->module, "%s", module);
    if (mode != JIT_ALWAYS || open_backend(jit, error))
        return jit;
    error_prepend(error, "HEDDLE_JIT=always: ");
    free(jit);
    return NULL;
}

void jit_destroy(struct jit *jit)
{
    pthread_mutex_lock(&jit->lock);
    jit->has_stopped = true;
    pthread_cond_broadcast(&jit->changed);
    pthread_mutex_unlock(&jit->lock);
    if (jit->has_thread)
        pthread_join(jit->thread, NULL);
    while (jit->hot || jit->cold)
        translations_free((jit->hot ?: jit->cold)->kernel);
    if (jit->backend)
        jit->calls->close(jit->backend);
    free(jit);
}
