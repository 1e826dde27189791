#include "results/run_status.h"

const char *run_status_name(enum run_status status)
{
    static const char *const names[] = {
#define X(constant, name) [constant] = (name),
        RUN_STATUSES(X)
#undef X
    };
    return names[status];
}

void run_state_note(struct run_state *state, enum run_status status, const char *format, ...)
{
    if (status <= state->status)
        return;
    state->status = status;
    state->detail.message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&state->detail, format, arguments);
    va_end(arguments);
}

struct text run_state_summary(const struct run_state *state)
{
    enum { MOST_BYTES = 300 };
    const char *detail = state->detail.message;
    size_t length = MIN(strcspn(detail, "\n"), MOST_BYTES);
    /* A colon would announce the lines that are left out. */
    return (struct text){detail, length && detail[length - 1] == ':' ? length - 1 : length};
}
