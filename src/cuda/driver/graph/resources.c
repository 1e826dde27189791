/* Users' objects and conditions, which last as long as any graph that has a share in them. */
#include "cuda/driver/graph/graph.h"

enum { NO_DESTRUCTOR_SYNC = 1, MOVES_REFERENCES = 1, ASSIGNS_DEFAULT = 1 };

struct user_object {
    struct shared shared;
    struct host_request destructor;
};

/* From the end, since a node most often frees what was allocated just before. */
static struct share *share_in(const struct graph *graph, const struct shared *shared)
{
    for (size_t i = shared->users ? graph->shares.count : 0; i-- > 0;)
        if (graph->shares.items[i].shared == shared)
            return &graph->shares.items[i];
    return NULL;
}

enum status graph_share_new(struct graph *graph, struct shared *shared, uint64_t count)
{
    if (!LIST_APPEND(&graph->shares, (struct share){shared, count}))
        return STATUS_OUT_OF_MEMORY;
    shared->users += count;
    return STATUS_OK;
}

enum status graph_share(struct graph *graph, struct shared *shared, uint64_t count)
{
    struct share *share = share_in(graph, shared);
    if (!share)
        return graph_share_new(graph, shared, count);
    share->count += count;
    shared->users += count;
    return STATUS_OK;
}

void shared_release(struct shared *shared, uint64_t count)
{
    if ((shared->users -= count))
        return;
    shared->end(shared);
    object_destroy(shared->handle);
}

static void end_user_object(struct shared *shared)
{
    const struct user_object *object = (struct user_object *)shared;
    object->destructor.function(object->destructor.data);
}

bool shared_is_user_object(const struct shared *shared)
{
    return shared->end == end_user_object;
}

static enum status create_user_object(void **handle, struct host_request destructor, unsigned users)
{
    struct user_object *object = object_create(
        handle, OBJECT_USER, &(struct user_object){{NULL, users, end_user_object}, destructor}, sizeof *object);
    return object ? GIVE(&object->shared.handle, *handle) : STATUS_OUT_OF_MEMORY;
}

/* The references are the graph's, or with none the program's. */
static enum status change_references(const void *graph_name, const void *handle, unsigned count, bool adds)
{
    struct shared *shared = object_find(handle, OBJECT_USER);
    struct graph *graph = NULL;
    enum status status = require(shared && count && count <= INT32_MAX)
                             ?: graph_name ? graph_find(graph_name, &graph)
                                           : STATUS_OK;
    if (status != STATUS_OK || (adds && graph))
        return status ?: graph_share(graph, shared, count);
    if (adds)
        return GIVE(&shared->users, shared->users + count);
    struct share *share = graph ? share_in(graph, shared) : NULL;
    if (count > (!graph ? shared->users : share ? share->count : 0))
        return STATUS_INVALID_VALUE;
    if (share && !(share->count -= count))
        LIST_REMOVE(&graph->shares, share);
    shared_release(shared, count);
    return STATUS_OK;
}

static void end_condition(struct shared *shared)
{
    if (object_find(shared->handle, OBJECT_CONDITION))
        retire(((struct condition *)shared)->address);
}

const struct condition *shared_as_condition(const struct shared *shared)
{
    return shared->end == end_condition ? (const struct condition *)shared : NULL;
}

/* Its handle, for the program and for kernels, is its address. */
static enum status create_condition(void **address, const void *graph_name, unsigned value, bool is_reset)
{
    struct graph *graph = NULL;
    struct condition wanted = {{.end = end_condition}, NULL, is_reset, value}, *condition = NULL;
    enum status status = require(address) ?: graph_find(graph_name, &graph) ?: allocate(&wanted.address, sizeof value, MEMORY_DEVICE, 0);
    if (status != STATUS_OK ||
        !(condition = object_create(&wanted.shared.handle, OBJECT_CONDITION, &wanted, sizeof wanted)))
        return status ?: STATUS_OUT_OF_MEMORY;
    *condition = wanted;
    *address = wanted.address;
    return graph_share(graph, &condition->shared, 1)
               ?: device_post((struct command){COMMAND_WRITE, .payload_bytes = sizeof value,
                                               .memory.address = (uintptr_t)*address},
                              &value);
}

ENTRY(cuUserObjectCreate, (void **object, void *data, void (*destroy)(void *), unsigned users, unsigned flags),
      require(object &&destroy &&users &&flags == NO_DESTRUCTOR_SYNC)
          ?: create_user_object(object, (struct host_request){destroy, data}, users))
ENTRY(cuUserObjectRetain, (void *object, unsigned count), change_references(NULL, object, count, true))
ENTRY(cuUserObjectRelease, (void *object, unsigned count), change_references(NULL, object, count, false))
ENTRY(cuGraphRetainUserObject, (void *graph, void *object, unsigned count, unsigned flags),
      require(graph && flags <= MOVES_REFERENCES) ?: change_references(graph, object, count, true) ?: flags ? change_references(NULL, object, count, false) : STATUS_OK)
ENTRY(cuGraphReleaseUserObject, (void *graph, void *object, unsigned count),
      require(graph) ?: change_references(graph, object, count, false))
ENTRY(cuGraphConditionalHandleCreate, (void **condition, void *graph, void *context, unsigned value, unsigned flags),
      require(context &&flags <= ASSIGNS_DEFAULT) ?: create_condition(condition, graph, value, flags))
