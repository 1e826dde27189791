#include "cuda/driver/graph/nodes.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/copy/copy.h"
#include "cuda/driver/graph/memory.h"
#include "cuda/driver/launch/launch.h"
#include "cuda/driver/memory/memory.h"
#include "cuda/driver/modules/modules.h"
#include "cuda/driver/streams/events.h"
#include "cuda/driver/streams/streams.h"

#include <string.h>

/* CUgraphConditionalNodeType */
enum { CONDITION_IF, CONDITION_WHILE, CONDITION_SWITCH };

/* The handles of a node's bodies must fit one payload. */
enum { MAX_BODIES = MAX_PAYLOAD_BYTES / sizeof(uint32_t) };

void node_clear(struct node *node)
{
    FOR_EACH_ITEM(body, &node->bodies)
        graph_destroy(*body);
    free(node->bodies.items);
    free(node->call.parameters);
    if (node->request.type == NODE_CONDITIONAL)
        free(node->request.conditional.bodies);
    memset(&node->bodies, 0, sizeof node->bodies);
    node->call = (struct kernel_call){0};
    node->request = (struct node_request){.type = NODE_EMPTY};
}

/* Makes a node a kernel node, with its own copy of the arguments, and an array of pointers to them for the program to
 * read. */
static enum status keep_call(struct node *node, struct kernel_call call)
{
    struct function *function = NULL;
    RETURN_IF_ERROR(function_find(call.function, &function));
    const struct kernel_description *description = function->description;
    size_t array_offset = round_up(call.parameter_bytes + 1, sizeof(void *));
    uint8_t *kept = malloc(array_offset + description->parameter_count * sizeof(void *));
    if (!kept)
        return STATUS_OUT_OF_MEMORY;
    call.parameters = memcpy(kept, call.parameters, call.parameter_bytes);
    void **arguments = (void **)(kept + array_offset);
    for (uint32_t i = 0; i < description->parameter_count; i++)
        arguments[i] = kept + description->parameters[i].offset;
    node_clear(node);
    node->call = call;
    node->request = (struct node_request){.type = NODE_KERNEL,
                                          .kernel = {.function = call.function,
                                                     .grid = call.shape.grid,
                                                     .block = call.shape.block,
                                                     .shared_bytes = (unsigned)call.shape.dynamic_shared_bytes,
                                                     .arguments = arguments}};
    return STATUS_OK;
}

enum status node_set_call(struct node *node, const struct kernel_call *call)
{
    return kernel_call_check(call) ?: keep_call(node, *call);
}

/* Gives a node a kernel and its arguments. Launch attributes that the node already has stay as they were. */
static enum status set_kernel(struct node *node, const struct node_request *request)
{
    uint8_t parameters[MAX_PARAMETER_BYTES];
    struct kernel_call call = {.parameters = parameters};
    struct kernel_request wanted = request->kernel;
    wanted.function = wanted.function ?: request->library_kernel;
    enum status status = kernel_call_prepare(&wanted, &call);
    if (status == STATUS_OK && node->request.type == NODE_KERNEL) {
        call.shape = node->call.shape;
        call.shape.grid = wanted.grid;
        call.shape.block = wanted.block;
        call.shape.dynamic_shared_bytes = wanted.shared_bytes;
    }
    return status ?: node_set_call(node, &call);
}

/* Makes a graph a node's next body. The node owns it from here on, even on failure. */
static enum status adopt(struct node *node, struct graph *body)
{
    body->is_body = true;
    if (LIST_APPEND(&node->bodies, body))
        return STATUS_OK;
    graph_destroy(body);
    return STATUS_OUT_OF_MEMORY;
}

static enum status adopt_clone(struct node *node, const struct graph *original)
{
    struct graph *body = NULL;
    return graph_clone(original, &body) ?: adopt(node, body);
}

/* Makes a node run a child graph: a clone of the program's, or that graph itself if the program gives it away. */
static enum status set_child(struct node *node, const struct node_request *request)
{
    struct graph *child = NULL;
    enum status status = graph_find(request->object, &child) ?: require(child != node->graph);
    if (status != STATUS_OK)
        return status;
    if (request->moves_graph)
        status = require(!child->is_body && !child->captures);
    else
        status = graph_check_may_be_copied(child, "nest a copy of") ?: graph_clone(child, &child);
    if (status != STATUS_OK)
        return status;
    node_clear(node);
    node->request = (struct node_request){.type = NODE_GRAPH};
    return adopt(node, child);
}

/* The most bodies that a type of conditional node may have. */
static unsigned most_bodies(unsigned type)
{
    switch (type) {
    case CONDITION_IF: return 2;
    case CONDITION_WHILE: return 1;
    case CONDITION_SWITCH: return MAX_BODIES;
    default: return 0;
    }
}

/* Makes a new node conditional, with empty bodies, and gives the program their handles in the request. */
static enum status set_conditional(struct node *node, struct condition_request *request)
{
    request->bodies = NULL;
    RETURN_IF_ERROR(require(request->body_count >= 1 && request->body_count <= most_bodies(request->type)));
    RETURN_IF_ERROR(check_allocated(request->condition, sizeof(uint32_t), MEMORY_DEVICE));
    request->bodies = calloc(request->body_count, sizeof *request->bodies);
    if (!request->bodies)
        return STATUS_OUT_OF_MEMORY;
    node->request = (struct node_request){.type = NODE_CONDITIONAL, .conditional = *request};
    for (unsigned i = 0; i < request->body_count; i++) {
        RETURN_IF_ERROR(adopt_clone(node, &(struct graph){0}));
        request->bodies[i] = handle_of_graph(node->bodies.items[i]);
    }
    return STATUS_OK;
}

static enum status check_copy(const struct copy_request *request)
{
    struct copy copy;
    RETURN_IF_ERROR(copy_resolve(request, &copy));
    RETURN_IF_ERROR(require(copy.size.x));
    return copy_check(&copy);
}

static enum status check_fill(const struct fill_request *request)
{
    struct command command;
    const struct copy_command *fill = &command.copy;
    RETURN_IF_ERROR(require(request->width && request->rows));
    RETURN_IF_ERROR(fill_command(request, &command));
    return check_addressable((char *)(uintptr_t)fill->to, (fill->rows - 1) * fill->to_pitch + fill->row_bytes);
}

enum status node_set(struct node *node, struct node_request *request)
{
    enum status status = STATUS_OK;
    switch (request->type) {
    case NODE_KERNEL: return set_kernel(node, request);
    case NODE_GRAPH: return set_child(node, request);
    case NODE_CONDITIONAL: return set_conditional(node, &request->conditional);
    case NODE_COPY: status = check_copy(&request->copy); break;
    case NODE_FILL: status = check_fill(&request->fill); break;
    case NODE_HOST: status = require(request->host.function); break;
    case NODE_WAIT:
    case NODE_RECORD: status = event_find(request->object, &(struct event *){NULL}); break;
    case NODE_ALLOCATE: status = graph_memory_create(node, &request->allocation); break;
    case NODE_FREE: status = graph_memory_add_free(node, request->object); break;
    case NODE_EMPTY: break;
    default:
        status = request->type < NODE_CONDITIONAL ? unsupported("a node for semaphores or memory operations")
                                                  : STATUS_INVALID_VALUE;
    }
    if (status == STATUS_OK)
        node->request = *request;
    return status;
}

enum status node_copy(struct node *to, const struct node *from)
{
    if (from->request.type == NODE_KERNEL)
        return keep_call(to, from->call);
    node_clear(to);
    to->request = from->request;
    if (to->request.type == NODE_CONDITIONAL)
        to->request.conditional.bodies = NULL;
    enum status status = STATUS_OK;
    FOR_EACH_ITEM(body, &from->bodies)
        status = status ?: adopt_clone(to, *body);
    return status;
}

enum status node_change(struct node *node, struct node_request *request)
{
    RETURN_IF_ERROR(require(request && request->type == node->request.type && request->type < NODE_ALLOCATE));
    return node_set(node, request);
}

static enum status change_named(const void *handle, struct node_request *request)
{
    struct node *node = NULL;
    return node_find(handle, &node) ?: node_change(node, request);
}

/* Finds the node that a handle names, and fails unless it has this type. */
static enum status find_typed(const void *handle, enum node_type type, struct node **node)
{
    return node_find(handle, node) ?: require((*node)->request.type == type);
}

/* Copies part of a node's request out. */
static enum status read_request(const void *handle, enum node_type type, size_t offset, void *out, size_t bytes)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(find_typed(handle, type, &node));
    if (!out)
        return STATUS_INVALID_VALUE;
    memcpy(out, (char *)&node->request + offset, bytes);
    return STATUS_OK;
}

static enum status get_type(const void *handle, enum node_type *type)
{
    struct node *node = NULL;
    return node_find(handle, &node) ?: SET_OUTPUT(type, node->request.type);
}

static enum status get_child(const void *handle, void **graph)
{
    struct node *node = NULL;
    return find_typed(handle, NODE_GRAPH, &node) ?: SET_OUTPUT(graph, handle_of_graph(node->bodies.items[0]));
}

static enum status get_attribute(const void *handle, unsigned id, union attribute_value *value)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(find_typed(handle, NODE_KERNEL, &node));
    const struct launch_command *shape = &node->call.shape;
    switch (id) {
    case LAUNCH_COOPERATIVE: return SET_OUTPUT(value, (union attribute_value){(int)shape->is_cooperative});
    case LAUNCH_PRIORITY: return SET_OUTPUT(value, (union attribute_value){shape->priority});
    case LAUNCH_CARVE_OUT: return SET_OUTPUT(value, (union attribute_value){shape->carve_out_percent});
    case LAUNCH_CLUSTER: return SET_OUTPUT(value, (union attribute_value){.cluster = shape->cluster});
    default: return unsupported("reading back a node's hints");
    }
}

static enum status set_attribute(const void *handle, unsigned id, const union attribute_value *value)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(find_typed(handle, NODE_KERNEL, &node));
    RETURN_IF_ERROR(require(value));
    return apply_launch_attributes(&node->call.shape, &(struct launch_attribute){.id = id, .value = *value}, 1);
}

static enum status copy_attributes(const void *to, const void *from)
{
    static const unsigned ids[] = {LAUNCH_COOPERATIVE, LAUNCH_PRIORITY, LAUNCH_CLUSTER, LAUNCH_CARVE_OUT};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        union attribute_value value;
        RETURN_IF_ERROR(get_attribute(from, ids[i], &value));
        bool is_unset = ids[i] == LAUNCH_CARVE_OUT && value.number < 0;
        if (!is_unset)
            RETURN_IF_ERROR(set_attribute(to, ids[i], &value));
    }
    return STATUS_OK;
}

#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

ENTRY(cuGraphNodeSetParams, (void *node, struct node_request *request), change_named(node, request))
ENTRY(cuGraphNodeGetType, (void *node, enum node_type *type), get_type(node, type))
ENTRY(cuGraphChildGraphNodeGetGraph, (void *node, void **graph), get_child(node, graph))
ENTRY(cuGraphKernelNodeGetAttribute, (void *node, unsigned id, union attribute_value *value),
      get_attribute(node, id, value))
ENTRY(cuGraphKernelNodeSetAttribute, (void *node, unsigned id, const union attribute_value *value),
      set_attribute(node, id, value))
ENTRY(cuGraphKernelNodeCopyAttributes, (void *to, void *from), copy_attributes(to, from))

/* The entry points for each type of node. Some take a context as their last parameter, which is not needed here. */

/* The parameters with which every cuGraphAdd...Node starts. */
#define WHERE void **node, void *graph, void *const *dependencies, size_t count
#define ADD(request) cuGraphAddNode_v2(node, graph, dependencies, NULL, count, request)

/* Defines the entry point that reads one member of a node's request. */
#define GETTER(name, type, member, parameters) \
    ENTRY(name, (void *node, parameters *out), \
          read_request(node, type, offsetof(struct node_request, member), out, sizeof *out))

/* Defines the entry points that add a node, change it, and change its clone in an executable graph. */
#define ADDER_AND_SETTERS(add, set, set_executable, parameter, check, request)         \
    ENTRY(add, (WHERE, parameter), require(check) ?: ADD(request))                     \
    ENTRY(set, (void *node, parameter), require(check) ?: change_named(node, request)) \
    ENTRY(set_executable, (void *executable, void *node, parameter),                   \
          require(check) ?: cuGraphExecNodeSetParams(executable, node, request))
#define REQUEST(...) (&(struct node_request){__VA_ARGS__})

/* Defines all four entry points for a type of node whose parameters are a struct. */
#define NODE_CALLS(Kind, version, type, member, parameters, ...)                                 \
    ADDER_AND_SETTERS(cuGraphAdd##Kind##Node##version, cuGraph##Kind##NodeSetParams##version,    \
                      cuGraphExec##Kind##NodeSetParams##version, const parameters *given, given, \
                      REQUEST(type, __VA_ARGS__))                                                \
    GETTER(cuGraph##Kind##NodeGetParams##version, type, member, parameters)

/* Defines all four entry points for a type of node whose parameter is an event. */
#define EVENT_CALLS(Kind, type)                                                                             \
    ADDER_AND_SETTERS(cuGraphAdd##Kind##Node, cuGraph##Kind##NodeSetEvent, cuGraphExec##Kind##NodeSetEvent, \
                      void *event, true, REQUEST(type, .object = event))                                    \
    GETTER(cuGraph##Kind##NodeGetEvent, type, object, void *)

/* CUDA_KERNEL_NODE_PARAMS_v2 */
struct library_kernel_request {
    struct kernel_request kernel;
    void *library_kernel, *context;
};

NODE_CALLS(Kernel, , NODE_KERNEL, kernel, struct kernel_request, .kernel = *given)
NODE_CALLS(Kernel, _v2, NODE_KERNEL, kernel, struct library_kernel_request, .kernel = given->kernel,
           .library_kernel = given->library_kernel)
NODE_CALLS(Memcpy, , NODE_COPY, copy, struct copy_request, .copy = *given)
NODE_CALLS(Memset, , NODE_FILL, fill, struct fill_request, .fill = *given)
NODE_CALLS(Host, , NODE_HOST, host, struct host_request, .host = *given)
EVENT_CALLS(EventRecord, NODE_RECORD)
EVENT_CALLS(EventWait, NODE_WAIT)
GETTER(cuGraphMemAllocNodeGetParams, NODE_ALLOCATE, allocation, struct allocation_request)
GETTER(cuGraphMemFreeNodeGetParams, NODE_FREE, object, void *)
ENTRY(cuGraphAddEmptyNode, (WHERE), ADD(REQUEST(.type = NODE_EMPTY)))
ENTRY(cuGraphAddMemFreeNode, (WHERE, void *address), ADD(REQUEST(.type = NODE_FREE, .object = address)))
ENTRY(cuGraphAddChildGraphNode, (WHERE, void *child), ADD(REQUEST(.type = NODE_GRAPH, .object = child)))
ENTRY(cuGraphExecChildGraphNodeSetParams, (void *executable, void *node, void *child),
      cuGraphExecNodeSetParams(executable, node, REQUEST(.type = NODE_GRAPH, .object = child)))

/* Adds an allocation node, and gives the program its address in `given`. */
static enum status add_allocation(WHERE, struct allocation_request *given)
{
    RETURN_IF_ERROR(require(given));
    RETURN_IF_ERROR(ADD(REQUEST(.type = NODE_ALLOCATE, .allocation = *given)));
    return cuGraphMemAllocNodeGetParams(*node, given);
}

ENTRY(cuGraphAddMemAllocNode, (WHERE, struct allocation_request *given),
      add_allocation(node, graph, dependencies, count, given))
