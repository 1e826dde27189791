#include "tools/check/streams/lifetimes.h"

#include "base/list.h"
#include "device/queues/children.h"
#include "tools/check/shadow/shadow.h"

#include <inttypes.h>
#include <search.h>

/* What is known of an allocation that has been used, or that was made in a stream. */
struct lifetime {
    uint64_t start, bytes;
    enum { MADE_AT_ONCE, NOT_YET_MADE, MADE_IN_STREAM, FREED_IN_STREAM, FREED_BY_HOST } state;
    bool is_from_pool;
    struct task making;      /* only its stream, until the stream has come to it */
    LIST(struct task) users; /* those that no later user comes after, so one for each chain at most */
};

/* The table */

/* Orders lifetimes by address. Those that overlap compare equal. */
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

void lifetimes_destroy(struct checked_process *process)
{
    tdestroy(process->lifetimes, destroy_lifetime);
}

static struct lifetime *find_overlapping(const struct checked_process *process, uint64_t start, uint64_t bytes)
{
    const struct lifetime key = {.start = start, .bytes = MAX(bytes, 1)};
    struct lifetime *const *found = tfind(&key, &process->lifetimes, compare_places);
    return found ? *found : NULL;
}

static void forget_overlapping(struct checked_process *process, uint64_t start, uint64_t bytes)
{
    for (;;) {
        struct lifetime *old = find_overlapping(process, start, bytes);
        if (!old)
            return;
        tdelete(old, &process->lifetimes, compare_places);
        destroy_lifetime(old);
    }
}

/* Null when out of memory, which fails the process. */
static struct lifetime *add_lifetime(struct checked_process *process, const struct range *allocation)
{
    forget_overlapping(process, allocation->start, allocation->requested_bytes);
    struct lifetime *lifetime = malloc(sizeof *lifetime);
    if (lifetime) {
        *lifetime = (struct lifetime){.start = allocation->start, .bytes = allocation->requested_bytes};
        if (tsearch(lifetime, &process->lifetimes, compare_places))
            return lifetime;
    }
    free(lifetime);
    context_fail(process->context, STATUS_OUT_OF_MEMORY);
    return NULL;
}

/* Finds the lifetime at an address, or makes it. Null for memory that no stream can free, and when out of memory. */
static struct lifetime *need_lifetime(struct checked_process *process, uint64_t address)
{
    struct lifetime *lifetime = find_overlapping(process, address, 1);
    if (lifetime)
        return lifetime;
    const struct range *allocation = memory_find(&process->context->memory, address);
    if (!allocation || !range_holds(allocation, address, 1))
        return NULL;
    if (!(allocation->kind & STREAM_ORDERED_MEMORY) || allocation->kind & MEMORY_MODULE)
        return NULL;
    return add_lifetime(process, allocation);
}

/* Beginnings */

void lifetimes_note_allocation(struct checked_process *process, const struct range *allocation)
{
    /* A block of the kernels' heap has no kind, and no stream can free it. */
    if (allocation->kind)
        forget_overlapping(process, allocation->start, allocation->bytes);
    shadow_forget(process->shadow, (struct stretch){.start = allocation->start, .bytes = allocation->bytes});
}

void lifetime_note_async_allocation(struct checked_process *process, struct request *request, uint64_t address)
{
    struct lifetime *lifetime = request->stream ? need_lifetime(process, address) : NULL;
    if (!lifetime)
        return;
    enum status status = enqueue_work(request, (struct work){.kind = WORK_NOTHING, .address = address});
    if (status != STATUS_OK)
        return;
    lifetime->state = NOT_YET_MADE;
    lifetime->is_from_pool = true;
    lifetime->making.stream = request->stream->handle;
}

static void begin_in_stream(struct checked_process *process, const struct checked_work *work)
{
    const struct range *allocation = memory_find(&process->context->memory, work->allocation);
    if (!allocation)
        return;
    if (work->lifetime_change == LIFETIME_BEGINS_AGAIN)
        lifetimes_note_allocation(process, allocation);
    struct lifetime *lifetime = need_lifetime(process, work->allocation);
    if (!lifetime || lifetime->state == FREED_BY_HOST)
        return;
    lifetime->state = MADE_IN_STREAM;
    lifetime->making = work->task;
}

/* Whether some work comes after an allocation was made. */
static bool follows_making(const struct lifetime *lifetime, const struct checked_work *work)
{
    if (lifetime->state == MADE_IN_STREAM)
        return task_precedes(&lifetime->making, &work->clock);
    return lifetime->state != NOT_YET_MADE;
}

/* Ends */

static void append_allocation(const struct lifetime *lifetime, struct error *text)
{
    error_append(text, "the %" PRIu64 "-byte allocation at 0x%" PRIx64, lifetime->bytes, lifetime->start);
}

/* `other` is the allocation's making, or a use of it. `where` ends the words "is freed". */
static void report_early_free(struct checked_process *process, const struct lifetime *lifetime, const char *where,
                              const struct task *other)
{
    if (!finding_is_new(process->findings, digest_task(other) + FINDING_LIFETIME))
        return;
    struct error text = {.message = ""};
    append_allocation(lifetime, &text);
    error_append(&text, " is freed %s, and nothing orders that after its ", where);
    if (other == &lifetime->making) {
        error_append(&text, "making in ");
        stream_append_name(other->stream, &text);
    } else {
        error_append(&text, "use by ");
        task_append_name(process, other, &text);
    }
    report_error(process->findings, text.message);
}

static void end_in_stream(struct checked_process *process, const struct checked_work *work, uint32_t stream)
{
    struct lifetime *lifetime = need_lifetime(process, work->allocation);
    if (!lifetime)
        return;
    struct error where = {.message = "in "};
    stream_append_name(stream, &where);
    if (!follows_making(lifetime, work))
        report_early_free(process, lifetime, where.message, &lifetime->making);
    FOR_EACH_ITEM(user, &lifetime->users)
        if (!task_precedes(user, &work->clock))
            report_early_free(process, lifetime, where.message, user);
    lifetime->state = FREED_IN_STREAM;
    lifetime->users.count = 0;
}

void lifetime_note_work_started(struct checked_process *process, const struct stream *stream)
{
    const struct checked_work *work = timeline_first_work(process, stream);
    if (!work || work->lifetime_change == LIFETIME_UNCHANGED)
        return;
    if (work->lifetime_change == LIFETIME_ENDS)
        end_in_stream(process, work, stream_root(stream)->handle);
    else
        begin_in_stream(process, work);
}

/* cudaFree waits for the device, except for a pool's memory. */
void lifetime_note_host_free(struct checked_process *process, uint64_t address)
{
    struct lifetime *lifetime = find_overlapping(process, address, 1);
    if (!lifetime || !lifetime->is_from_pool)
        return;
    FOR_EACH_ITEM(user, &lifetime->users)
        if (!host_has_awaited(process, user))
            report_early_free(process, lifetime, "by cudaFree, which does not wait for a pool's memory", user);
    lifetime->state = FREED_BY_HOST;
}

/* Uses */

/* Whatever comes after this user comes after the earlier ones that it follows, so those need not be kept. */
static void add_user(struct checked_process *process, struct lifetime *lifetime, const struct checked_work *work)
{
    size_t kept = 0;
    FOR_EACH_ITEM(user, &lifetime->users)
        if (!task_precedes(user, &work->clock))
            lifetime->users.items[kept++] = *user;
    lifetime->users.count = kept;
    if (!LIST_APPEND(&lifetime->users, work->task))
        context_fail(process->context, STATUS_OUT_OF_MEMORY);
}

bool lifetime_allows_use(struct checked_process *process, const struct checked_work *work, uint64_t address,
                         struct error *problem)
{
    struct lifetime *lifetime = need_lifetime(process, address);
    if (!lifetime)
        return true;
    if (lifetime->state == FREED_IN_STREAM || lifetime->state == FREED_BY_HOST) {
        const char *freer =
            lifetime->state == FREED_BY_HOST ? "cudaFree, which does not wait for a pool's memory," : "a graph";
        error_write(problem, "is a use after free: %s has freed ", freer);
        append_allocation(lifetime, problem);
        return false;
    }
    add_user(process, lifetime, work);
    if (follows_making(lifetime, work))
        return true;
    error_write(problem, "is a use before allocation: nothing orders it after the making of ");
    append_allocation(lifetime, problem);
    error_append(problem, " in ");
    stream_append_name(lifetime->making.stream, problem);
    return false;
}
