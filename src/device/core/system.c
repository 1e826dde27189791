#include "device/core/system.h"

#include "base/invariant.h"

void system_add_hooks(struct system *system, struct hooks *hooks)
{
    INVARIANT(!system->contexts);
    struct hooks **link = &system->hooks;
    hooks->index = 0;
    hooks->next = NULL;
    for (; *link; link = &(*link)->next)
        hooks->index++;
    INVARIANT(hooks->index < MAX_HOOK_CLIENTS);
    *link = hooks;
}

void system_report(const struct system *system, const char *format, ...)
{
    struct error text = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    system->options.report(system->options.listener, text.message);
}

const struct results *system_results(struct system *system)
{
    system->results.end_ps = MAX(system->results.end_ps, system->now_ps);
    results_number(&system->results);
    return &system->results;
}
