#include "cuda/driver/graph/resources.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/memory/memory.h"

/* The one flag that each of cuUserObjectCreate, cuGraphRetainUserObject and cuGraphConditionalHandleCreate has. */
enum { NO_DESTRUCTOR_SYNC = 1, MOVES_REFERENCES = 1, ASSIGNS_DEFAULT = 1 };

/* A CUuserObject: something of the program's, with a function that destroys it. */
struct user_object {
    struct graph_resource resource;
    struct host_request destructor;
};

/* A graph's references to a resource, or null. It searches from the end, since a node most often frees what was
 * allocated just before. */
static struct reference *references_in(const struct graph *graph, const struct graph_resource *resource)
{
    for (size_t i = resource->users ? graph->references.count : 0; i-- > 0;)
        if (graph->references.items[i].resource == resource)
            return &graph->references.items[i];
    return NULL;
}

enum status graph_retain_new(struct graph *graph, struct graph_resource *resource, uint64_t count)
{
    if (!LIST_APPEND(&graph->references, (struct reference){.resource = resource, .count = count}))
        return STATUS_OUT_OF_MEMORY;
    resource->users += count;
    return STATUS_OK;
}

enum status graph_retain(struct graph *graph, struct graph_resource *resource, uint64_t count)
{
    struct reference *reference = references_in(graph, resource);
    if (!reference)
        return graph_retain_new(graph, resource, count);
    reference->count += count;
    resource->users += count;
    return STATUS_OK;
}

void graph_resource_release(struct graph_resource *resource, uint64_t count)
{
    resource->users -= count;
    if (resource->users)
        return;
    resource->end(resource);
    object_destroy(resource->handle);
}

static void end_user_object(struct graph_resource *resource)
{
    const struct user_object *object = (struct user_object *)resource;
    object->destructor.function(object->destructor.data);
}

bool graph_resource_is_user_object(const struct graph_resource *resource)
{
    return resource->end == end_user_object;
}

static enum status create_user_object(void **handle, struct host_request destructor, unsigned users)
{
    struct user_object *object =
        object_create(handle, OBJECT_USER,
                      &(struct user_object){.resource = {.handle = NULL, .users = users, .end = end_user_object},
                                            .destructor = destructor},
                      sizeof *object);
    return object ? SET_OUTPUT(&object->resource.handle, *handle) : STATUS_OUT_OF_MEMORY;
}

/* Adds or drops references to a user object: a graph's, or the program's own if no graph is named. */
static enum status change_references(const void *graph_handle, const void *handle, unsigned count, bool adds)
{
    struct graph_resource *resource = object_find(handle, OBJECT_USER);
    if (!resource || !count || count > INT32_MAX)
        return STATUS_INVALID_VALUE;
    struct graph *graph = NULL;
    if (graph_handle)
        RETURN_IF_ERROR(graph_find(graph_handle, &graph));
    if (adds && graph)
        return graph_retain(graph, resource, count);
    if (adds) {
        resource->users += count;
        return STATUS_OK;
    }
    if (graph) {
        struct reference *reference = references_in(graph, resource);
        if (!reference || count > reference->count)
            return STATUS_INVALID_VALUE;
        reference->count -= count;
        if (!reference->count)
            LIST_REMOVE(&graph->references, reference);
    } else if (count > resource->users) {
        return STATUS_INVALID_VALUE;
    }
    graph_resource_release(resource, count);
    return STATUS_OK;
}

/* Gives a graph references to a user object: new ones, or with MOVES_REFERENCES some of the program's. */
static enum status retain_in_graph(const void *graph_handle, const void *handle, unsigned count, unsigned flags)
{
    RETURN_IF_ERROR(require(graph_handle && flags <= MOVES_REFERENCES));
    RETURN_IF_ERROR(change_references(graph_handle, handle, count, true));
    return flags == MOVES_REFERENCES ? change_references(NULL, handle, count, false) : STATUS_OK;
}

/* Frees a condition's memory, unless that has gone with a reset. */
static void end_condition(struct graph_resource *resource)
{
    if (object_find(resource->handle, OBJECT_CONDITION))
        memory_free_deferred(((struct condition *)resource)->address);
}

const struct condition *graph_resource_as_condition(const struct graph_resource *resource)
{
    return resource->end == end_condition ? (const struct condition *)resource : NULL;
}

/* Creates a condition for a graph. Its handle, for the program and for kernels, is its address. */
static enum status create_condition(void **address, const void *graph_handle, unsigned value, bool is_reset)
{
    struct graph *graph = NULL;
    struct condition wanted = {
        .resource = {.end = end_condition}, .address = NULL, .is_reset = is_reset, .value = value};
    RETURN_IF_ERROR(require(address));
    RETURN_IF_ERROR(graph_find(graph_handle, &graph));
    RETURN_IF_ERROR(memory_allocate(&wanted.address, sizeof value, MEMORY_DEVICE, 0));
    struct condition *condition = object_create(&wanted.resource.handle, OBJECT_CONDITION, &wanted, sizeof wanted);
    if (!condition)
        return STATUS_OUT_OF_MEMORY;
    *condition = wanted;
    *address = wanted.address;
    RETURN_IF_ERROR(graph_retain(graph, &condition->resource, 1));
    return device_post(
        (struct command){.kind = COMMAND_WRITE, .payload_bytes = sizeof value, .memory.address = (uintptr_t)*address},
        &value);
}

#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

ENTRY(cuUserObjectCreate, (void **object, void *data, void (*destroy)(void *), unsigned users, unsigned flags),
      require(object != NULL && destroy != NULL && users > 0 && flags == NO_DESTRUCTOR_SYNC)
          ?: create_user_object(object, (struct host_request){.function = destroy, .data = data}, users))
ENTRY(cuUserObjectRetain, (void *object, unsigned count), change_references(NULL, object, count, true))
ENTRY(cuUserObjectRelease, (void *object, unsigned count), change_references(NULL, object, count, false))
ENTRY(cuGraphRetainUserObject, (void *graph, void *object, unsigned count, unsigned flags),
      retain_in_graph(graph, object, count, flags))
ENTRY(cuGraphReleaseUserObject, (void *graph, void *object, unsigned count),
      require(graph) ?: change_references(graph, object, count, false))
ENTRY(cuGraphConditionalHandleCreate, (void **condition, void *graph, void *context, unsigned value, unsigned flags),
      require(context != NULL && flags <= ASSIGNS_DEFAULT) ?: create_condition(condition, graph, value, flags))
