#include "exec/explain.h"
#include "tools/check/state.h"

#include <search.h>

/* Once there are this many tasks, the older half is forgotten. */
enum { MOST_TASKS = 1 << 17 };

/* The records of a stream's work, which mirror its queue. */
struct ordered_stream {
    struct work_clock ended; /* all its work that has ended */
    struct ordered_work *first, *last;
    struct ordered_work *last_graph; /* whose nodes may record events; it is kept after it has ended */
};

struct timeline {
    struct work_clock host;     /* all that the program has waited for */
    struct work_clock reached;  /* all that came before the host functions that have started */
    struct work_clock blocking; /* the ended work of the streams that a default stream waits for */
    struct work_clock ended;    /* all work that has ended */
    uint32_t latest[STRANDS];   /* the last serial number of each strand */

    LIST(struct task) tasks; /* by serial number */
    size_t last_found;       /* among them */

    LIST(struct ordered_stream *) streams; /* by handle */
    LIST(struct ordered_work *) events;    /* by handle: the work that each one's mark names */
    void *marked;                          /* a search tree, by order, of the records and graphs that are referred to */
};

static struct timeline *timeline_of(const struct context *context)
{
    return context->shadow ? context->shadow->timeline : NULL;
}

static void join(struct work_clock *clock, const struct work_clock *other)
{
    for (unsigned strand = 0; strand < STRANDS; strand++)
        clock->known[strand] = MAX(clock->known[strand], other->known[strand]);
}

static int compare_orders(const void *left, const void *right)
{
    const struct ordered_work *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

static struct ordered_work *retain(struct ordered_work *work)
{
    if (work)
        work->references++;
    return work;
}

static void release(struct timeline *timeline, struct ordered_work *work);

static void drop_awaited(struct timeline *timeline, struct ordered_work *work)
{
    FOR_EACH_ITEM(awaited, &work->awaited)
        release(timeline, *awaited);
    free((void *)work->awaited.items);
    memset(&work->awaited, 0, sizeof work->awaited);
}

static void release(struct timeline *timeline, struct ordered_work *work)
{
    if (!work || --work->references)
        return;
    tdelete(work, &timeline->marked, compare_orders);
    drop_awaited(timeline, work);
    free(work->node_records.items);
    free(work->node_ends.items);
    free(work->overwritten);
    free(work);
}

static struct ordered_stream *find_stream(const struct timeline *timeline, uint32_t handle)
{
    return handle < timeline->streams.count ? timeline->streams.items[handle] : NULL;
}

/* Null when out of memory. */
static struct ordered_stream *need_stream(struct timeline *timeline, uint32_t handle)
{
    while (timeline->streams.count <= handle)
        if (!LIST_APPEND(&timeline->streams, NULL))
            return NULL;
    if (!timeline->streams.items[handle])
        timeline->streams.items[handle] = calloc(1, sizeof(struct ordered_stream));
    return timeline->streams.items[handle];
}

static void drop_first_work(struct timeline *timeline, struct ordered_stream *stream)
{
    struct ordered_work *first = stream->first;
    stream->first = first->next;
    drop_awaited(timeline, first);
    release(timeline, first);
}

static void drop_stream(struct timeline *timeline, uint32_t handle)
{
    struct ordered_stream *stream = find_stream(timeline, handle);
    if (!stream)
        return;
    while (stream->first)
        drop_first_work(timeline, stream);
    release(timeline, stream->last_graph);
    free(stream);
    timeline->streams.items[handle] = NULL;
}

/* The record or the graph that an event's mark names. Null for any other mark. */
static struct ordered_work *find_marked(const struct timeline *timeline, struct stream_position mark)
{
    const struct ordered_work key = {.order = mark.order};
    struct ordered_work *const *found = tfind(&key, &timeline->marked, compare_orders);
    return found && (*found)->stream == mark.stream ? *found : NULL;
}

/* For a mark that has been reached. */
static const struct work_clock *clock_at_mark(const struct ordered_work *marked, struct stream_position mark)
{
    for (size_t i = marked->node_records.count; i-- > 0;)
        if (marked->node_records.items[i].event == mark.node_event)
            return &marked->node_records.items[i].clock;
    return &marked->clock;
}

/* Keeps the work that an event names, in place of what it named before. That may be null. False when out of memory. */
static bool mark_event(struct timeline *timeline, uint32_t event, struct ordered_work *work)
{
    while (timeline->events.count <= event)
        if (!LIST_APPEND(&timeline->events, NULL))
            return false;
    retain(work);
    release(timeline, timeline->events.items[event]);
    timeline->events.items[event] = work;
    return !work || tsearch(work, &timeline->marked, compare_orders);
}

struct timeline *timeline_create(void)
{
    return calloc(1, sizeof(struct timeline));
}

void timeline_destroy(struct timeline *timeline)
{
    if (!timeline)
        return;
    for (uint32_t handle = 0; handle < timeline->streams.count; handle++)
        drop_stream(timeline, handle);
    FOR_EACH_ITEM(record, &timeline->events)
        release(timeline, *record);
    free(timeline->streams.items);
    free(timeline->events.items);
    free(timeline->tasks.items);
    free(timeline);
}

struct ordered_work *timeline_first_work(struct timeline *timeline, uint32_t stream)
{
    const struct ordered_stream *found = find_stream(timeline, stream);
    return found ? found->first : NULL;
}

/* Null in a run that is not checked, and if the host had no memory for the record. */
static struct ordered_work *record_of_first(const struct context *context, const struct stream *stream)
{
    struct ordered_work *work = context->shadow ? timeline_first_work(timeline_of(context), stream->handle) : NULL;
    return work && work->order == stream->first->order ? work : NULL;
}

/* The kernel or the graph whose child is in this stream, or null. */
static struct ordered_work *parent_of(const struct context *context, const struct stream *stream)
{
    return stream->group ? record_of_first(context, stream->group->parent_stream) : NULL;
}

/* Tasks */

/* The index of the first task that has this serial number or a higher one. */
static size_t search_tasks(const struct timeline *timeline, uint32_t serial)
{
    size_t low = 0, high = timeline->tasks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->tasks.items[middle].last_serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool task_has_serial(const struct timeline *timeline, size_t index, uint32_t serial)
{
    return index < timeline->tasks.count && timeline->tasks.items[index].first_serial <= serial &&
           serial <= timeline->tasks.items[index].last_serial;
}

struct task *timeline_find_task(struct timeline *timeline, uint32_t serial)
{
    if (!task_has_serial(timeline, timeline->last_found, serial))
        timeline->last_found = search_tasks(timeline, serial);
    if (!task_has_serial(timeline, timeline->last_found, serial))
        return NULL;
    return &timeline->tasks.items[timeline->last_found];
}

bool timeline_host_has_awaited(const struct timeline *timeline, const struct task *task)
{
    return task->last_serial <= MAX(timeline->host.known[task->strand], timeline->reached.known[task->strand]);
}

bool timeline_is_rival(struct timeline *timeline, uint32_t serial, const struct ordered_work *work)
{
    const struct task *task = serial >= work->first_rival ? timeline_find_task(timeline, serial) : NULL;
    return task && !task_precedes(task, work);
}

/* A number that is too low only sends more accesses the slow way, so the search is short. */
static uint32_t find_first_rival(const struct timeline *timeline, const struct ordered_work *work)
{
    enum { MOST_SEARCHED = 256 };
    uint32_t bound = work->task.first_serial;
    for (unsigned strand = 0; strand < STRANDS; strand++)
        if (timeline->latest[strand] > work->clock.known[strand])
            bound = MIN(bound, work->clock.known[strand] + 1);
    size_t index = search_tasks(timeline, bound);
    size_t end = MIN(timeline->tasks.count, index + MOST_SEARCHED);
    while (index < end && task_precedes(&timeline->tasks.items[index], work))
        index++;
    return index < timeline->tasks.count ? timeline->tasks.items[index].first_serial : work->task.first_serial;
}

/* A strand whose last task comes before the work, or else the one that has been still for longest. */
static uint8_t choose_strand(const struct timeline *timeline, const struct ordered_work *work)
{
    unsigned stillest = 0;
    for (unsigned strand = 0; strand < STRANDS; strand++) {
        if (timeline->latest[strand] <= work->clock.known[strand])
            return (uint8_t)strand;
        if (timeline->latest[strand] < timeline->latest[stillest])
            stillest = strand;
    }
    return (uint8_t)stillest;
}

/* Also forgets all tasks if the run's serial numbers have wrapped round, so that the list stays sorted. */
static void forget_old_tasks(struct timeline *timeline, const struct task *next)
{
    size_t count = timeline->tasks.count;
    if (count && next->last_serial <= timeline->tasks.items[count - 1].last_serial)
        timeline->tasks.count = 0;
    if (timeline->tasks.count < MOST_TASKS)
        return;
    timeline->tasks.count = MOST_TASKS / 2;
    memcpy(timeline->tasks.items, timeline->tasks.items + MOST_TASKS / 2, MOST_TASKS / 2 * sizeof(struct task));
}

/* Makes the stream's first work a task. */
static void begin_task(struct context *context, const struct stream *stream, enum task_kind kind)
{
    struct timeline *timeline = timeline_of(context);
    struct checker *checker = context->device->checker;
    struct ordered_work *work = record_of_first(context, stream);
    const struct child_group *family = stream->group;
    struct task task = {.first_serial = checker->serials_used + 1,
                        .last_serial = checker->serials_used + 1,
                        .stream = stream_root(stream)->handle,
                        .strand = choose_strand(timeline, work),
                        .kind = kind,
                        .is_in_graph = family && family->graph,
                        .is_from_kernel = family && !family->graph};
    if (kind == TASK_KERNEL) {
        task.kernel = stream->first->launch.kernel->description->handle;
        task.last_serial += (uint32_t)MIN(extent_volume(stream->first->launch.shape.grid), INT32_MAX) - 1;
    }
    checker->serials_used = task.last_serial;
    work->task = task;
    work->clock.known[task.strand] = timeline->latest[task.strand] = task.last_serial;
    forget_old_tasks(timeline, &task);
    work->first_rival = find_first_rival(timeline, work);
    if (!LIST_APPEND(&timeline->tasks, task))
        context_fail(context, STATUS_OUT_OF_MEMORY);
}

void stream_append_name(uint32_t handle, struct error *text)
{
    if (handle == DEFAULT_STREAM)
        error_append(text, "the default stream");
    else
        error_append(text, "stream %u", handle);
}

void task_append_name(const struct context *context, const struct task *task, struct error *text)
{
    static const char *const nouns[] = {[TASK_KERNEL] = "a kernel",
                                        [TASK_COPY] = "a copy",
                                        [TASK_FILL] = "a memset",
                                        [TASK_ALLOCATION] = "an allocation"};
    const struct loaded_kernel *kernel = kernel_find(context, task->kernel);
    if (kernel) {
        char name[256];
        kernel_display_name(kernel->kernel->function->name, name, sizeof name);
        error_append(text, "kernel %s", name);
    } else {
        error_append(text, "%s", nouns[task->kind]);
    }
    if (task->is_in_graph)
        error_append(text, " of a graph");
    if (task->is_from_kernel)
        error_append(text, " launched by a kernel");
    error_append(text, " in ");
    stream_append_name(task->stream, text);
}

/* Flags */

void timeline_note_flag_read(const struct timeline *timeline, struct ordered_work *work)
{
    memcpy(work->clock.known, timeline->latest, sizeof timeline->latest);
}

void timeline_note_flag_for_host(struct timeline *timeline, const struct ordered_work *work)
{
    join(&timeline->host, &work->clock);
}

void timeline_note_flag_copied(struct timeline *timeline)
{
    memcpy(timeline->host.known, timeline->latest, sizeof timeline->latest);
}

void timeline_note_flag_from_host(const struct timeline *timeline, struct ordered_work *work)
{
    join(&work->clock, &timeline->host);
    join(&work->clock, &timeline->reached);
}

/* The device's hooks */

/* An empty node of a graph stands for its allocations and frees, since their memory lasts as long as the graph. */
static void note_life(struct ordered_work *work, const struct command *command, const struct work *queued)
{
    if (queued->kind == WORK_FREE) {
        work->life = LIFE_ENDS;
        work->address = queued->address;
    } else if (command->kind == COMMAND_ALLOCATE) {
        work->life = LIFE_BEGINS;
        work->address = queued->address;
    } else if (command->kind == COMMAND_NOTHING && command->memory.address) {
        work->life = command->memory.bytes ? LIFE_BEGINS_ANEW : LIFE_ENDS;
        work->address = command->memory.address;
    }
}

/* Keeps what an event names, which it may cease to do before the wait for it begins. False when out of memory. */
static bool keep_awaited(const struct timeline *timeline, struct ordered_work *work, const struct event *event)
{
    struct ordered_work *marked = find_marked(timeline, event->position);
    if (marked && !LIST_APPEND(&work->awaited, marked))
        return false;
    retain(marked);
    return true;
}

/* False when out of memory. */
static bool note_events(struct timeline *timeline, struct ordered_stream *queue, const struct work *queued)
{
    struct ordered_work *work = queue->last;
    if (queued->kind == WORK_WAIT_EVENT)
        return keep_awaited(timeline, work, &queued->awaited);
    /* A graph's launch is followed by a record for each event that its nodes record. */
    if (queued->kind == WORK_RECORD_EVENT && queued->record.part == RECORD_ORDER && queue->last_graph)
        return mark_event(timeline, queued->record.event, queue->last_graph);
    if (queued->kind == WORK_RECORD_EVENT && queued->record.part != RECORD_TIME)
        return mark_event(timeline, queued->record.event, work);
    if (queued->kind != WORK_GRAPH)
        return true;
    release(timeline, queue->last_graph);
    queue->last_graph = retain(work);
    for (size_t i = 0; i < queued->graph.awaited_count; i++)
        if (!keep_awaited(timeline, work, &queued->graph.awaited[i].state))
            return false;
    return true;
}

/* False when out of memory. */
static bool add_work(struct timeline *timeline, const struct request *request)
{
    const struct stream *stream = request->stream;
    const struct work *queued = stream->last;
    struct ordered_stream *queue = need_stream(timeline, stream->handle);
    struct ordered_work *work = queue ? malloc(sizeof *work) : NULL;
    if (!work)
        return false;
    *work = (struct ordered_work){.order = queued->order,
                                  .stream = stream->handle,
                                  .references = 1,
                                  .is_in_tail = stream->group && stream == stream->group->tail};
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    if (!stream->group)
        timeline_note_flag_from_host(timeline, work);
    note_life(work, request->command, queued);
    return note_events(timeline, queue, queued);
}

void checker_work_queued(const struct request *request)
{
    struct context *context = request->context;
    if (context->shadow && !add_work(timeline_of(context), request))
        context_fail(context, STATUS_OUT_OF_MEMORY);
}

/* The default stream and the blocking streams take turns, so what the other side has ended was queued earlier. */
static void follow_default_stream(const struct timeline *timeline, const struct stream *stream,
                                  struct work_clock *clock)
{
    const struct ordered_stream *default_stream = find_stream(timeline, stream->default_handle);
    if (stream->handle == stream->default_handle)
        join(clock, &timeline->blocking);
    else if (!stream->is_non_blocking && default_stream)
        join(clock, &default_stream->ended);
}

/* The stream's first work is a node that records an event. The graph that the program launched keeps its clock. */
static void keep_node_record(struct context *context, const struct stream *stream, const struct work_clock *clock)
{
    struct ordered_work *graph = record_of_first(context, stream_root(stream));
    struct node_record record = {.event = stream->first->record.event, .clock = *clock};
    if (graph && !LIST_APPEND(&graph->node_records, record))
        context_fail(context, STATUS_OUT_OF_MEMORY);
}

void checker_work_started(struct context *context, const struct stream *stream)
{
    struct ordered_work *work = record_of_first(context, stream);
    if (!work)
        return;
    struct timeline *timeline = timeline_of(context);
    const struct ordered_work *parent = parent_of(context, stream);
    join(&work->clock, &find_stream(timeline, stream->handle)->ended);
    follow_default_stream(timeline, stream, &work->clock);
    if (stream->first->kind == WORK_WAIT_EVENT && work->awaited.count)
        join(&work->clock, clock_at_mark(work->awaited.items[0], stream->first->awaited.position));
    if (parent)
        join(&work->clock, &parent->clock);
    if (parent && work->is_in_tail)
        join(&work->clock, &parent->children);

    if (stream->first->kind == WORK_RECORD_EVENT && stream->first->record.part == RECORD_TIME && parent)
        keep_node_record(context, stream, &work->clock);
    if (stream->first->kind == WORK_KERNEL)
        begin_task(context, stream, TASK_KERNEL);
    /* A host function may tell the rest of the program that it has been reached. */
    if (stream->first->kind == WORK_HOST_CALLBACK)
        join(&timeline->reached, &work->clock);
    if (work->life == LIFE_ENDS) {
        lifetime_end(context, work, stream_root(stream)->handle);
    } else if (work->life != LIFE_UNTOUCHED) {
        begin_task(context, stream, TASK_ALLOCATION);
        lifetime_begin(context, work);
    }
}

/* Whether any task so far does not come before the work. */
static bool has_rivals(const struct timeline *timeline, const struct ordered_work *work)
{
    for (unsigned strand = 0; strand < STRANDS; strand++)
        if (timeline->latest[strand] > work->clock.known[strand])
            return true;
    return false;
}

void checker_transfer_is_due(struct context *context, const struct stream *stream)
{
    struct ordered_work *work = record_of_first(context, stream);
    const struct copy_command *copy = &stream->first->copy;
    if (work && (has_rivals(timeline_of(context), work) || transfer_may_set_flag(context, copy)))
        work->overwritten = transfer_save_target(context, copy);
}

/* False when out of memory. */
static bool keep_node_end(struct ordered_work *graph, uint32_t node, const struct work_clock *clock)
{
    while (graph->node_ends.count <= node)
        if (!LIST_APPEND(&graph->node_ends, (struct work_clock){0}))
            return false;
    graph->node_ends.items[node] = *clock;
    return true;
}

void checker_work_ended(struct context *context, const struct stream *stream)
{
    struct ordered_work *work = record_of_first(context, stream);
    if (!work)
        return;
    struct timeline *timeline = timeline_of(context);
    const struct work *ended = stream->first;
    if ((ended->kind == WORK_COPY || ended->kind == WORK_FILL) && context->status == STATUS_OK) {
        begin_task(context, stream, ended->kind == WORK_COPY ? TASK_COPY : TASK_FILL);
        check_transfer(context, work, ended);
    }
    /* A host function may have waited for the program. CUDA does not let it wait for another stream's function. */
    if (ended->kind == WORK_HOST_CALLBACK)
        join(&work->clock, &timeline->host);
    join(&work->clock, &work->children);
    if (ended->repeats)
        return;

    struct ordered_stream *queue = find_stream(timeline, stream->handle);
    struct ordered_work *parent = parent_of(context, stream);
    join(&queue->ended, &work->clock);
    join(&timeline->ended, &work->clock);
    if (!stream->is_non_blocking)
        join(&timeline->blocking, &work->clock);
    if (parent)
        join(&parent->children, &work->clock);
    if (parent && stream->group->graph && !keep_node_end(parent, stream->node, &work->clock))
        context_fail(context, STATUS_OUT_OF_MEMORY);
    drop_first_work(timeline, queue);
}

void checker_node_follows(struct context *context, const struct stream *stream, uint32_t earlier)
{
    const struct ordered_work *graph = parent_of(context, stream);
    struct ordered_work *node = graph && stream->first ? record_of_first(context, stream) : NULL;
    if (node && earlier < graph->node_ends.count)
        join(&node->clock, &graph->node_ends.items[earlier]);
}

void checker_wait_ended(struct context *context, const struct waiter *waiter)
{
    struct timeline *timeline = timeline_of(context);
    if (!timeline || !waiter->position.order)
        return;
    const struct stream *stream =
        waiter->scope == WAITS_FOR_POSITION ? stream_find(context, waiter->position.stream) : NULL;
    const struct ordered_work *marked =
        waiter->scope == WAITS_FOR_POSITION ? find_marked(timeline, waiter->position) : NULL;
    if (marked)
        join(&timeline->host, clock_at_mark(marked, waiter->position));
    else if (!stream)
        join(&timeline->host, &timeline->ended);
    else if (stream->handle == stream->default_handle)
        join(&timeline->host, &timeline->blocking);
    else if (find_stream(timeline, stream->handle))
        join(&timeline->host, &find_stream(timeline, stream->handle)->ended);
}

void checker_stream_destroyed(struct context *context, uint32_t handle)
{
    if (context->shadow)
        drop_stream(timeline_of(context), handle);
}

void checker_event_destroyed(struct context *context, uint32_t handle)
{
    struct timeline *timeline = timeline_of(context);
    if (timeline && handle < timeline->events.count)
        mark_event(timeline, handle, NULL);
}
