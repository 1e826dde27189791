/* What a node does. */
#include "cuda/driver/graph/graph.h"

#include <string.h>

enum { CONDITION_IF, CONDITION_WHILE, CONDITION_SWITCH, MAX_BODIES = MAX_PAYLOAD_BYTES / sizeof(uint32_t) };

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
    node->request = (struct node_request){NODE_EMPTY};
}

static enum status keep_call(struct node *node, struct kernel_call call)
{
    struct function *function = NULL;
    enum status status = function_find(call.function, &function);
    if (status != STATUS_OK)
        return status;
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
    node->request =
        (struct node_request){NODE_KERNEL, .kernel = {call.function, call.shape.grid, call.shape.block,
                                                      (unsigned)call.shape.dynamic_shared_bytes, arguments}};
    return STATUS_OK;
}

enum status node_set_call(struct node *node, const struct kernel_call *call)
{
    return kernel_call_check(call) ?: keep_call(node, *call);
}

/* The node's attributes stay as they were. */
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
    node->request = (struct node_request){NODE_GRAPH};
    return adopt(node, child);
}

static enum status set_conditional(struct node *node, struct condition_request *request)
{
    unsigned most = request->type == CONDITION_IF ? 2 : request->type == CONDITION_WHILE ? 1 : MAX_BODIES;
    void **handles = NULL;
    enum status status = require(request->type <= CONDITION_SWITCH && request->body_count - 1 < most)
                         ?: check_range(request->condition, sizeof(uint32_t), MEMORY_DEVICE)
                         ?: (handles = calloc(request->body_count, sizeof *handles)) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
    request->bodies = handles;
    node->request = (struct node_request){NODE_CONDITIONAL, .conditional = *request};
    for (unsigned i = 0; i < request->body_count && status == STATUS_OK; i++)
        status = adopt_clone(node, &(struct graph){0}) ?: GIVE(&handles[i], graph_handle(node->bodies.items[i]));
    return status;
}

static enum status check_copy(const struct copy_request *request)
{
    struct copy copy;
    return copy_resolve(request, &copy) ?: require(copy.size.x) ?: copy_check(&copy);
}

static enum status check_fill(const struct fill_request *request)
{
    struct command command;
    const struct copy_command *fill = &command.copy;
    return require(request->width && request->rows) ?: fill_command(request, &command)
           ?: check_reach((char *)(uintptr_t)fill->to, (fill->rows - 1) * fill->to_pitch + fill->row_bytes);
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
    return require(request && request->type == node->request.type && request->type < NODE_ALLOCATE)
               ?: node_set(node, request);
}

static enum status change_named(const void *handle, struct node_request *request)
{
    struct node *node = NULL;
    return node_find(handle, &node) ?: node_change(node, request);
}

static enum status find_typed(const void *handle, enum node_type type, struct node **node)
{
    return node_find(handle, node) ?: require((*node)->request.type == type);
}

/* Copies part of a node's request out. */
static enum status read_request(const void *handle, enum node_type type, size_t offset, void *out, size_t bytes)
{
    struct node *node = NULL;
    return find_typed(handle, type, &node) ?: require(out && mempcpy(out, (char *)&node->request + offset, bytes));
}

static enum status get_type(const void *handle, enum node_type *type)
{
    struct node *node = NULL;
    return node_find(handle, &node) ?: GIVE(type, node->request.type);
}

static enum status get_child(const void *handle, void **graph)
{
    struct node *node = NULL;
    return find_typed(handle, NODE_GRAPH, &node) ?: GIVE(graph, graph_handle(node->bodies.items[0]));
}

static enum status get_attribute(const void *handle, unsigned id, union attribute_value *value)
{
    struct node *node = NULL;
    enum status status = find_typed(handle, NODE_KERNEL, &node);
    if (status != STATUS_OK)
        return status;
    const struct launch_command *shape = &node->call.shape;
    switch (id) {
    case LAUNCH_COOPERATIVE: return GIVE(value, (union attribute_value){(int)shape->is_cooperative});
    case LAUNCH_PRIORITY: return GIVE(value, (union attribute_value){shape->priority});
    case LAUNCH_CARVE_OUT: return GIVE(value, (union attribute_value){shape->carve_out_percent});
    case LAUNCH_CLUSTER: return GIVE(value, (union attribute_value){.cluster = shape->cluster});
    default: return unsupported("reading back a node's hints");
    }
}

static enum status set_attribute(const void *handle, unsigned id, const union attribute_value *value)
{
    struct node *node = NULL;
    return find_typed(handle, NODE_KERNEL, &node) ?: require(value) ?: launch_apply(&node->call.shape, &(struct launch_attribute){id, *value}, 1);
}

static enum status copy_attributes(const void *to, const void *from)
{
    static const unsigned ids[] = {LAUNCH_COOPERATIVE, LAUNCH_PRIORITY, LAUNCH_CLUSTER, LAUNCH_CARVE_OUT};
    enum status status = STATUS_OK;
    union attribute_value value;
    for (size_t i = 0; i < COUNT_OF(ids) && status == STATUS_OK; i++)
        status = get_attribute(from, ids[i], &value)
                     ?: value.number < 0 && ids[i] == LAUNCH_CARVE_OUT ? STATUS_OK
                                                                       : set_attribute(to, ids[i], &value);
    return status;
}

ENTRY(cuGraphNodeSetParams, (void *node, struct node_request *request), change_named(node, request))
ENTRY(cuGraphNodeGetType, (void *node, enum node_type *type), get_type(node, type))
ENTRY(cuGraphChildGraphNodeGetGraph, (void *node, void **graph), get_child(node, graph))
ENTRY(cuGraphKernelNodeGetAttribute, (void *node, unsigned id, union attribute_value *value),
      get_attribute(node, id, value))
ENTRY(cuGraphKernelNodeSetAttribute, (void *node, unsigned id, const union attribute_value *value),
      set_attribute(node, id, value))
ENTRY(cuGraphKernelNodeCopyAttributes, (void *to, void *from), copy_attributes(to, from))

/* The calls for each type of node. A context that follows their parameters is always the one device's. */

#define WHERE void **node, void *graph, void *const *dependencies, size_t count
#define ADD(request) cuGraphAddNode_v2(node, graph, dependencies, NULL, count, request)
#define GETTER(name, type, member, parameters) \
    ENTRY(name, (void *node, parameters *out), \
          read_request(node, type, offsetof(struct node_request, member), out, sizeof *out))
#define ADDER_AND_SETTERS(add, set, set_executable, parameter, check, request)         \
    ENTRY(add, (WHERE, parameter), require(check) ?: ADD(request))                     \
    ENTRY(set, (void *node, parameter), require(check) ?: change_named(node, request)) \
    ENTRY(set_executable, (void *executable, void *node, parameter),                   \
          require(check) ?: cuGraphExecNodeSetParams(executable, node, request))
#define REQUEST(...) (&(struct node_request){__VA_ARGS__})
#define NODE_CALLS(Kind, version, type, member, parameters, ...)                                 \
    ADDER_AND_SETTERS(cuGraphAdd##Kind##Node##version, cuGraph##Kind##NodeSetParams##version,    \
                      cuGraphExec##Kind##NodeSetParams##version, const parameters *given, given, \
                      REQUEST(type, __VA_ARGS__))                                                \
    GETTER(cuGraph##Kind##NodeGetParams##version, type, member, parameters)
#define EVENT_CALLS(Kind, type)                                                                             \
    ADDER_AND_SETTERS(cuGraphAdd##Kind##Node, cuGraph##Kind##NodeSetEvent, cuGraphExec##Kind##NodeSetEvent, \
                      void *event, true, REQUEST(type, .object = event))                                    \
    GETTER(cuGraph##Kind##NodeGetEvent, type, object, void *)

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
ENTRY(cuGraphAddEmptyNode, (WHERE), ADD(REQUEST(NODE_EMPTY)))
ENTRY(cuGraphAddMemFreeNode, (WHERE, void *address), ADD(REQUEST(NODE_FREE, .object = address)))
ENTRY(cuGraphAddChildGraphNode, (WHERE, void *child), ADD(REQUEST(NODE_GRAPH, .object = child)))
ENTRY(cuGraphExecChildGraphNodeSetParams, (void *executable, void *node, void *child),
      cuGraphExecNodeSetParams(executable, node, REQUEST(NODE_GRAPH, .object = child)))
ENTRY(cuGraphAddMemAllocNode, (WHERE, struct allocation_request *given),
      require(given) ?: ADD(REQUEST(NODE_ALLOCATE, .allocation = *given)) ?: cuGraphMemAllocNodeGetParams(*node, given))
