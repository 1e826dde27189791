/* Allocations that begin or end in a stream's order. The simulator gives their memory at once, so a use that is not
 * ordered after the allocation, or before the free, works here and fails on a GPU. */
#include "tools/check/state.h"

#include <inttypes.h>
#include <search.h>

/* What is known of an allocation that has been used, or that was made in a stream. */
struct lifetime {
    uint64_t start, bytes;
    enum { MADE_AT_ONCE, NOT_YET_MADE, MADE_IN_STREAM, FREED_IN_STREAM, FREED_BY_HOST } state;
    bool is_from_pool;
    struct task making;      /* only its stream, until the stream has come to it */
    LIST(struct task) users; /* those that no later user comes after, so one for each strand at most */
};

/* Lifetimes that overlap compare equal. */
static int compare_places(const void *left, const void *right)
{
    const struct lifetime *a = left, *b = right;
    if (a->start + a->bytes <= b->start)
        return -1;
    return b->start + b->bytes <= a->start;
}

static void destroy_lifetime(void *object)
{
    struct lifetime *lifetime = object;
    free(lifetime->users.items);
    free(lifetime);
}

static struct lifetime *find_overlapping(const struct shadow *shadow, uint64_t start, uint64_t bytes)
{
    const struct lifetime key = {.start = start, .bytes = MAX(bytes, 1)};
    struct lifetime *const *found = tfind(&key, &shadow->lifetimes, compare_places);
    return found ? *found : NULL;
}

/* Null for memory that no stream can free, and when out of memory. */
static struct lifetime *need_lifetime(struct context *context, uint64_t address)
{
    struct lifetime *lifetime = find_overlapping(context->shadow, address, 1);
    if (lifetime)
        return lifetime;
    const struct range *range = memory_find(&context->memory, address);
    if (!range || !(range->kind & STREAM_ORDERED_MEMORY) || range->kind & MEMORY_MODULE ||
        address - range->start >= range->requested_bytes)
        return NULL;
    lifetimes_forget(context->shadow, range->start, range->requested_bytes);
    lifetime = malloc(sizeof *lifetime);
    if (lifetime) {
        *lifetime = (struct lifetime){.start = range->start, .bytes = range->requested_bytes};
        if (tsearch(lifetime, &context->shadow->lifetimes, compare_places))
            return lifetime;
    }
    free(lifetime);
    context_fail(context, STATUS_OUT_OF_MEMORY);
    return NULL;
}

void lifetimes_forget(struct shadow *shadow, uint64_t start, uint64_t bytes)
{
    for (struct lifetime *old = NULL; (old = find_overlapping(shadow, start, bytes));) {
        tdelete(old, &shadow->lifetimes, compare_places);
        destroy_lifetime(old);
    }
}

void lifetimes_destroy(struct shadow *shadow)
{
    tdestroy(shadow->lifetimes, destroy_lifetime);
}

void checker_allocated_in_stream(struct request *request, uint64_t address)
{
    struct context *context = request->context;
    struct lifetime *lifetime = context->shadow && request->stream ? need_lifetime(context, address) : NULL;
    if (!lifetime || enqueue_work(request, (struct work){.kind = WORK_NOTHING, .address = address}) != STATUS_OK)
        return;
    lifetime->state = NOT_YET_MADE;
    lifetime->is_from_pool = true;
    lifetime->making.stream = request->stream->handle;
}

void lifetime_begin(struct context *context, const struct ordered_work *work)
{
    const struct range *range = memory_find(&context->memory, work->address);
    if (range && work->life == LIFE_BEGINS_ANEW)
        shadow_note_allocation(context->shadow, range);
    struct lifetime *lifetime = range ? need_lifetime(context, work->address) : NULL;
    if (!lifetime || lifetime->state == FREED_BY_HOST)
        return;
    lifetime->state = MADE_IN_STREAM;
    lifetime->making = work->task;
}

static void append_allocation(const struct lifetime *lifetime, struct error *text)
{
    error_append(text, "the %" PRIu64 "-byte allocation at 0x%" PRIx64, lifetime->bytes, lifetime->start);
}

/* `other` is the allocation itself, or a use of it. `where` ends the words "is freed". */
static void report_early_free(struct context *context, const struct lifetime *lifetime, const char *where,
                              const struct task *other)
{
    if (!checker_finding_is_new(context->device->checker, digest_task(other) + FINDING_LIFETIME))
        return;
    struct error text = {""};
    append_allocation(lifetime, &text);
    error_append(&text, " is freed %s, and nothing orders that after its ", where);
    if (other == &lifetime->making) {
        error_append(&text, "making in ");
        stream_append_name(other->stream, &text);
    } else {
        error_append(&text, "use by ");
        task_append_name(context, other, &text);
    }
    checker_report_error(context->device->checker, text.message);
}

static bool follows_making(const struct lifetime *lifetime, const struct ordered_work *work)
{
    return lifetime->state != NOT_YET_MADE &&
           (lifetime->state != MADE_IN_STREAM || task_precedes(&lifetime->making, work));
}

void lifetime_end(struct context *context, const struct ordered_work *work, uint32_t stream)
{
    struct lifetime *lifetime = need_lifetime(context, work->address);
    if (!lifetime)
        return;
    struct error where = {"in "};
    stream_append_name(stream, &where);
    if (!follows_making(lifetime, work))
        report_early_free(context, lifetime, where.message, &lifetime->making);
    FOR_EACH_ITEM(user, &lifetime->users)
        if (!task_precedes(user, work))
            report_early_free(context, lifetime, where.message, user);
    lifetime->state = FREED_IN_STREAM;
    lifetime->users.count = 0;
}

/* cudaFree waits for the device, except for a pool's memory. */
void checker_memory_retired(struct context *context, uint64_t address)
{
    struct lifetime *lifetime = context->shadow ? find_overlapping(context->shadow, address, 1) : NULL;
    if (!lifetime || !lifetime->is_from_pool)
        return;
    FOR_EACH_ITEM(user, &lifetime->users)
        if (!timeline_host_has_awaited(context->shadow->timeline, user))
            report_early_free(context, lifetime, "by cudaFree, which does not wait for a pool's memory", user);
    lifetime->state = FREED_BY_HOST;
}

/* Whatever comes after this user comes after the earlier ones that it follows, so those need not be kept. */
static void add_user(struct context *context, struct lifetime *lifetime, const struct ordered_work *work)
{
    size_t kept = 0;
    FOR_EACH_ITEM(user, &lifetime->users)
        if (!task_precedes(user, work))
            lifetime->users.items[kept++] = *user;
    lifetime->users.count = kept;
    if (!LIST_APPEND(&lifetime->users, work->task))
        context_fail(context, STATUS_OUT_OF_MEMORY);
}

bool lifetime_allows_use(struct context *context, const struct ordered_work *work, uint64_t address,
                         struct error *problem)
{
    struct lifetime *lifetime = need_lifetime(context, address);
    if (!lifetime)
        return true;
    if (lifetime->state == FREED_IN_STREAM || lifetime->state == FREED_BY_HOST) {
        error_write(problem, "is a use after free: %s has freed ",
                    lifetime->state == FREED_BY_HOST ? "cudaFree, which does not wait for a pool's memory,"
                                                     : "a graph");
        append_allocation(lifetime, problem);
        return false;
    }
    add_user(context, lifetime, work);
    if (follows_making(lifetime, work))
        return true;
    error_write(problem, "is a use before allocation: nothing orders it after the making of ");
    append_allocation(lifetime, problem);
    error_append(problem, " in ");
    stream_append_name(lifetime->making.stream, problem);
    return false;
}
