/* Executable graphs: making, changing and launching them. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/graph/graph.h"
#include "cuda/refusals.h"

enum { FREES_ON_LAUNCH = 1, UPLOADS = 2, FOR_DEVICE_LAUNCH = 4, INSTANTIATE_FLAGS = 15 };
enum update_result { UPDATED, UPDATE_FAILED, SHAPE_CHANGED, TYPE_CHANGED, PARAMETERS_CHANGED = 5 };

struct executable {
    struct graph *graph;
    const struct context *context; /* that it was made in, whose copies of libraries it runs */
    uint64_t flags;
    uint32_t last_launch; /* an event, since launches of one graph do not overlap */
    struct upload upload;
    bool has_changed; /* since it was uploaded */
};

static enum status find(const void *handle, struct executable **executable)
{
    return require((*executable = object_find(handle, OBJECT_EXECUTABLE)));
}

static enum status post_event(enum command_kind kind, uint32_t event, enum record_part part, uint32_t stream)
{
    return device_post((struct command){kind, COMMAND_CONTINUES, .stream = stream, .handle = event, .record = part},
                       NULL);
}

static void destroy_graph(void *graph)
{
    driver_lock();
    graph_destroy(graph);
    driver_unlock(STATUS_OK);
}

/* A launch that is under way must keep its users' objects, so then a host function that follows it lets go of them. */
static void end_graph(struct executable *executable)
{
    struct reply stream;
    struct command poll = {COMMAND_WAIT_EVENT, COMMAND_POLLS | COMMAND_CONTINUES, .handle = executable->last_launch};
    struct command hold = host_command((struct host_request){destroy_graph, executable->graph});
    bool must_wait = executable->upload.has_user_objects && device_call(poll, NULL, NULL) == STATUS_NOT_READY &&
                     callbacks_start() == STATUS_OK &&
                     device_call((struct command){COMMAND_CREATE_STREAM, .new_stream.is_independent = true}, NULL,
                                 &stream) == STATUS_OK;
    upload_end(&executable->upload);
    if (!must_wait) {
        graph_destroy(executable->graph);
        return;
    }
    hold.stream = (uint32_t)stream.values[0];
    post_event(COMMAND_AWAIT_EVENT, executable->last_launch, RECORD_BOTH, hold.stream);
    device_post(hold, NULL);
    device_post((struct command){COMMAND_DESTROY_STREAM, .stream = hold.stream}, NULL);
}

static enum status refresh(struct executable *executable)
{
    if (!executable->has_changed)
        return STATUS_OK;
    upload_end(&executable->upload);
    enum status status = context_enter(executable->context);
    if (status == STATUS_OK)
        status = context_leave(upload_create(&executable->upload, executable->graph));
    executable->has_changed = status != STATUS_OK;
    return status;
}

static enum status destroy(const void *handle)
{
    struct executable *executable = NULL;
    enum status status = find(handle, &executable);
    if (status != STATUS_OK)
        return status;
    end_graph(executable);
    if (executable->last_launch)
        device_post((struct command){COMMAND_DESTROY_EVENT, .handle = executable->last_launch}, NULL);
    object_destroy(handle);
    return STATUS_OK;
}

static enum status instantiate(void **handle, const void *graph_name, uint64_t flags)
{
    struct graph *graph = NULL;
    struct executable *executable = NULL;
    struct reply reply = {0};
    enum status status = need_context() ?: require(handle && flags <= INSTANTIATE_FLAGS) ?: graph_find(graph_name, &graph)
                         ?: flags & FOR_DEVICE_LAUNCH ? unsupported("launching a graph from a kernel") : STATUS_OK;
    if (status == STATUS_OK && object_find(graph->executable, OBJECT_EXECUTABLE))
        status = graph_check_may_be_copied(graph, "have two instances of");
    if (status != STATUS_OK ||
        !(executable =
              object_create(handle, OBJECT_EXECUTABLE,
                            &(struct executable){.context = context_current(), .flags = flags, .has_changed = true},
                            sizeof *executable)))
        return status ?: STATUS_OUT_OF_MEMORY;
    status = graph_clone(graph, &executable->graph) ?: device_call((struct command){COMMAND_CREATE_EVENT}, NULL, &reply) ?: refresh(executable);
    executable->last_launch = (uint32_t)reply.values[0];
    if (status != STATUS_OK) {
        destroy(*handle);
        *handle = NULL;
    }
    graph->executable = *handle;
    return status;
}

/* From the launch on, each event that a node records stands for that node. */
static enum status record_node_events(const struct executable *executable, uint32_t stream)
{
    enum status status = STATUS_OK;
    FOR_EACH_ITEM(node, &executable->upload.outside_nodes) {
        struct event *event = NULL;
        if ((*node)->type == NODE_RECORD)
            status = status ?: event_find((*node)->object, &event) ?: post_event(COMMAND_RECORD_EVENT, event->handle, RECORD_ORDER, stream);
    }
    return status;
}

static enum status check_events(const struct executable *executable)
{
    FOR_EACH_ITEM(node, &executable->upload.outside_nodes)
        if ((*node)->type <= NODE_RECORD && !object_find((*node)->object, OBJECT_EVENT))
            return STATUS_INVALID_HANDLE;
    return STATUS_OK;
}

static enum status reset_conditions(const struct executable *executable, uint32_t stream)
{
    enum status status = STATUS_OK;
    FOR_EACH_ITEM(item, &executable->upload.conditions) {
        const struct condition *condition = *item;
        struct copy_command fill = {(uintptr_t)condition->address, condition->value, sizeof(uint32_t), 1,
                                    .value_bytes = sizeof(uint32_t)};
        status =
            status
                ?: device_post((struct command){COMMAND_FILL, COMMAND_CONTINUES, .stream = stream, .copy = fill}, NULL);
    }
    return status;
}

/* Allocations and frees are counted in the order of their nodes, since one may take the memory of another. */
static enum status count_memory(const struct executable *executable)
{
    enum status status = STATUS_OK;
    graph_memory_begin_launch();
    /* What can fail comes first, so that a launch which is refused leaves nothing allocated. */
    FOR_EACH_ITEM(node, &executable->upload.outside_nodes)
        if ((*node)->type == NODE_ALLOCATE && status == STATUS_OK)
            status = graph_memory_prepare((*node)->allocation.address, executable->flags & FREES_ON_LAUNCH);
    if (status != STATUS_OK)
        return status;
    FOR_EACH_ITEM(node, &executable->upload.outside_nodes) {
        if ((*node)->type == NODE_ALLOCATE)
            status = graph_memory_allocate((*node)->allocation.address);
        else if ((*node)->type == NODE_FREE)
            status = graph_memory_release((*node)->object);
        if (status != STATUS_OK)
            break;
    }
    return status;
}

static enum status queue_launch(const void *handle, uint32_t stream)
{
    struct executable *executable = NULL;
    enum status status = find(handle, &executable) ?: refresh(executable) ?: check_events(executable) ?: count_memory(executable);
    if (status != STATUS_OK)
        return status;
    struct command command = {COMMAND_LAUNCH_GRAPH, .payload_bytes = sizeof(uint32_t), .stream = stream,
                              .ranges = open_ranges()};
    return post_event(COMMAND_AWAIT_EVENT, executable->last_launch, RECORD_BOTH, stream)
           ?: reset_conditions(executable, stream) ?: device_post(command, &executable->upload.handle)
           ?: record_node_events(executable, stream) ?: post_event(COMMAND_RECORD_EVENT, executable->last_launch, RECORD_BOTH, stream);
}

/* The driver's lock is not held while the launch blocks. */
static enum status launch(const void *handle, const void *stream_name)
{
    uint32_t stream = 0;
    enum status status = need_context() ?: stream_handle(stream_name, &stream);
    return status ?: heddle_note_launch(LOCKED(queue_launch(handle, stream))) ?: launch_block(stream);
}

static enum status find_node(const void *handle, const void *original, bool changes, struct node **node)
{
    struct executable *executable = NULL;
    enum status status = find(handle, &executable) ?: require(original) ?: graph_find_clone(executable->graph, original, node);
    if (status == STATUS_OK)
        executable->has_changed |= changes;
    return status;
}

static enum status change_node(const void *handle, const void *original, struct node_request *request)
{
    struct node *node = NULL;
    return find_node(handle, original, true, &node) ?: node_change(node, request);
}

static enum status access_enabled(const void *handle, const void *original, bool changes, unsigned *is_enabled)
{
    struct node *node = NULL;
    enum status status = find_node(handle, original, changes, &node) ?: require(node->request.type <= NODE_FILL);
    if (status == STATUS_OK && changes)
        node->is_disabled = !*is_enabled;
    return status ?: GIVE(is_enabled, !node->is_disabled);
}

/* CUgraphExecUpdateResultInfo */
struct update_report {
    enum update_result result;
    void *node, *from_node;
};

static struct update_report compare(const struct graph *old, const struct graph *new)
{
    if (old->nodes.count != new->nodes.count)
        return (struct update_report){SHAPE_CHANGED};
    for (size_t i = 0; i < new->nodes.count; i++) {
        struct node *was = old->nodes.items[i], *is = new->nodes.items[i];
        if (was->dependencies.count != is->dependencies.count)
            return (struct update_report){SHAPE_CHANGED, node_handle(is)};
        for (size_t edge = 0; edge < is->dependencies.count; edge++)
            if (was->dependencies.items[edge].node->index != is->dependencies.items[edge].node->index)
                return (struct update_report){SHAPE_CHANGED, node_handle(is),
                                              node_handle(is->dependencies.items[edge].node)};
        if (was->request.type != is->request.type || was->bodies.count != is->bodies.count)
            return (struct update_report){was->request.type != is->request.type ? TYPE_CHANGED : PARAMETERS_CHANGED,
                                          node_handle(is)};
        for (size_t body = 0; body < is->bodies.count; body++) {
            struct update_report report = compare(was->bodies.items[body], is->bodies.items[body]);
            if (report.result != UPDATED)
                return report;
        }
    }
    return (struct update_report){UPDATED};
}

/* The program goes on naming the nodes as those of the graph that it instantiated. */
static void keep_identities(struct graph *new, const struct graph *old)
{
    for (size_t i = 0; i < new->nodes.count; i++) {
        struct node *is = new->nodes.items[i], *was = old->nodes.items[i];
        is->original = was->original;
        is->is_disabled = was->is_disabled;
        for (size_t body = 0; body < is->bodies.count; body++)
            keep_identities(is->bodies.items[body], was->bodies.items[body]);
    }
}

static enum status update(const void *handle, const void *graph_name, struct update_report *report)
{
    struct executable *executable = NULL;
    struct graph *graph = NULL, *clone = NULL;
    enum status status = GIVE(report, (struct update_report){UPDATE_FAILED}) ?: find(handle, &executable) ?: graph_find(graph_name, &graph)
                         ?: GIVE(report, compare(executable->graph, graph)) ?: report->result != UPDATED ? STATUS_GRAPH_UPDATE_FAILED : graph_clone(graph, &clone);
    if (status != STATUS_OK)
        return status;
    keep_identities(clone, executable->graph);
    end_graph(executable);
    executable->graph = clone;
    executable->has_changed = true;
    return STATUS_OK;
}

static enum status update_plainly(const void *handle, const void *graph, void **node, enum update_result *result)
{
    struct update_report report = {UPDATE_FAILED};
    enum status status = update(handle, graph, &report);
    return OFFER(node, report.node) ?: OFFER(result, report.result) ?: status;
}

/* CUDA_GRAPH_INSTANTIATE_PARAMS */
struct instantiation {
    uint64_t flags;
    void *stream, *node;
    unsigned has_failed;
};

static enum status instantiate_as(void **handle, const void *graph, struct instantiation *given, const void *stream)
{
    enum status status = (given->flags & UPLOADS ? stream_find(stream, &(struct stream *){NULL}) : STATUS_OK)
                             ?: instantiate(handle, graph, given->flags);
    given->node = NULL;
    given->has_failed = status != STATUS_OK;
    return status;
}

static enum status get_flags(const void *handle, uint64_t *flags)
{
    struct executable *executable = NULL;
    return find(handle, &executable) ?: GIVE(flags, executable->flags & ~(uint64_t)UPLOADS);
}

static enum status upload(const void *handle, const void *stream)
{
    struct executable *executable = NULL;
    return need_context() ?: stream_handle(stream, &(uint32_t){0}) ?: find(handle, &executable) ?: refresh(executable);
}

ENTRY(cuGraphInstantiateWithFlags, (void **executable, void *graph, uint64_t flags),
      require(!(flags & UPLOADS)) ?: instantiate(executable, graph, flags))
ENTRY(cuGraphInstantiate, (void **executable, void *graph, void **culprit, char *log, size_t log_bytes),
      OFFER(culprit, NULL) ?: (log_bytes ? OFFER(log, '\0') : STATUS_OK) ?: instantiate(executable, graph, 0))
ALIAS(cuGraphInstantiate_v2, cuGraphInstantiate)
ENTRY_WITH_TWIN(cuGraphInstantiateWithParams, _ptsz, (void **executable, void *graph, struct instantiation *given),
                require(given) ?: instantiate_as(executable, graph, given, STREAM(given->stream)))
ENTRY_WITH_TWIN(cuGraphUpload, _ptsz, (void *executable, void *stream), upload(executable, STREAM(stream)))
ENTRY(cuGraphExecDestroy, (void *executable), destroy(executable))
ENTRY(cuGraphExecGetFlags, (void *executable, uint64_t *flags), get_flags(executable, flags))
ENTRY(cuGraphExecNodeSetParams, (void *executable, void *node, struct node_request *request),
      change_node(executable, node, request))
ENTRY(cuGraphNodeSetEnabled, (void *executable, void *node, unsigned is_enabled),
      access_enabled(executable, node, true, &is_enabled))
ENTRY(cuGraphNodeGetEnabled, (void *executable, void *node, unsigned *is_enabled),
      access_enabled(executable, node, false, is_enabled))
ENTRY(cuGraphExecUpdate_v2, (void *executable, void *graph, struct update_report *report),
      update(executable, graph, report))
ENTRY(cuGraphExecUpdate, (void *executable, void *graph, void **node, enum update_result *result),
      update_plainly(executable, graph, node, result))

#undef ENTERED
#define ENTERED(body) (body)

ENTRY_WITH_TWIN(cuGraphLaunch, _ptsz, (void *executable, void *stream), launch(executable, STREAM(stream)))
