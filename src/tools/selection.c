#include "tools/selection.h"

#include "config/parameter.h"
#include "device/queues/work.h"
#include "exec/explain.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

static bool is_word(struct text text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.start, word, text.length) == 0;
}

static bool parse_launches(struct text text, struct selector *selector)
{
    struct error ignored;
    bool is_span = memchr(text.start, '-', text.length);
    struct text first = text_split(&text, '-');
    if (!quantity_parse(KIND_COUNT, first, &selector->first, &ignored))
        return false;
    selector->last = is_span ? UINT64_MAX : selector->first;
    return (!text_trim(text).length || quantity_parse(KIND_COUNT, text, &selector->last, &ignored)) &&
           selector->first && selector->first <= selector->last;
}

bool selection_add(struct selection *selection, const char *text, struct error *error)
{
    struct text value = text_of(text), kind = text_trim(text_split(&value, ':'));
    struct selector selector = {.text = text, .pattern = value.start};
    if (is_word(kind, "launch")) {
        selector.kind = SELECT_LAUNCHES;
        if (!parse_launches(value, &selector))
            return error_set(error, "\"%s\" is not launch:N, launch:N-M or launch:N-; launches count from 1", text);
    } else if (value.length && (is_word(kind, "kernel") || is_word(kind, "range"))) {
        selector.kind = is_word(kind, "kernel") ? SELECT_KERNEL : SELECT_RANGE;
    } else if (!value.length && is_word(kind, "all")) {
        selector = (struct selector){SELECT_LAUNCHES, text, .last = UINT64_MAX};
    } else if (!value.length && is_word(kind, "profiler")) {
        selector.kind = SELECT_PROFILED;
    } else {
        return error_set(error, "\"%s\" is not kernel:NAME, launch:N-M, range:NAME, profiler or all", text);
    }
    if (selection->count == COUNT_OF(selection->selectors))
        return error_set(error, "it can be given at most %zu times", selection->count);
    selection->selectors[selection->count++] = selector;
    return true;
}

/* A name with brackets in it matches itself too. */
static bool name_matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool kernel_matches(const char *pattern, const char *name)
{
    char source_name[1024];
    kernel_display_name(text_of(name), source_name, sizeof source_name);
    if (name_matches(pattern, name) || name_matches(pattern, source_name))
        return true;
    source_name[strcspn(source_name, "<")] = '\0';
    return name_matches(pattern, source_name);
}

static bool selector_matches(const struct selector *selector, const struct kernel_record *record, uint64_t number,
                             bool is_profiled)
{
    switch (selector->kind) {
    case SELECT_KERNEL: return kernel_matches(selector->pattern, record->name);
    case SELECT_LAUNCHES: return number >= selector->first && number <= selector->last;
    case SELECT_PROFILED: return is_profiled;
    case SELECT_RANGE: break;
    }
    for (size_t i = 0; record->ranges && i < record->ranges->count; i++)
        if (name_matches(selector->pattern, record->ranges->items[i]->name))
            return true;
    return false;
}

uint64_t selection_matches(const struct selection *selection, const struct kernel_launch *launch)
{
    bool is_profiled = work_of_launch(launch)->annotations.is_profiled;
    uint64_t matched = 0;
    for (size_t i = 0; i < selection->count; i++)
        if (selector_matches(&selection->selectors[i], launch->record, launch->program_number, is_profiled))
            matched |= bit_at(i);
    return matched;
}

/* The hook client */

struct selecting {
    struct hooks hooks;
    struct selection selection;
    bool is_timed;
};

/* A kernel's children keep the fidelity that they have inherited. */
static void launch_queued(struct hooks *hooks, struct kernel_launch *launch)
{
    const struct selecting *self = CONTAINER_OF(hooks, struct selecting, hooks);
    if (!launch->program_number)
        return;
    uint64_t matched = selection_matches(&self->selection, launch);
    launch->context->system->results.matched_selectors |= matched;
    bool is_selected =
        self->is_timed && launch->program_number > self->selection.fast_forward && (matched || !self->selection.count);
    enum requested_mode mode = work_of_launch(launch)->annotations.mode;
    if (mode == REQUESTED_CYCLES || (mode == REQUESTED_NOTHING && is_selected))
        launch->fidelity = FIDELITY_CYCLES;
}

static void destroy(struct hooks *hooks)
{
    free(CONTAINER_OF(hooks, struct selecting, hooks));
}

bool selection_attach(struct system *system, const struct selection *selection, bool is_timed)
{
    struct selecting *self = malloc(sizeof *self);
    if (!self)
        return false;
    *self = (struct selecting){
        .hooks = {.launch_queued = launch_queued, .destroy = destroy}, .selection = *selection, .is_timed = is_timed};
    system_add_hooks(system, &self->hooks);
    return true;
}
