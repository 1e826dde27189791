/* The graph nodes whose parameters differ from the driver's: kernels and copies. The other calls are forwarded. */
#include "cuda/refusals.h"
#include "cuda/runtime/copy.h"
#include "cuda/runtime/entry.h"
#include "cuda/runtime/launch.h"
#include "cuda/runtime/registry.h"

/* Makes the driver's request for a kernel node, which names the kernel by its CUfunction. */
static enum status describe_kernel(const struct kernel_request *given, struct node_request *request)
{
    if (!given)
        return STATUS_INVALID_VALUE;
    *request = (struct node_request){.type = NODE_KERNEL, .kernel = *given};
    enum status status =
        runtime_launch_status(require(launch_shape_is_possible(given->grid, given->block)), given->grid, given->block);
    if (status == STATUS_OK)
        status = find_kernel(given->function, &request->kernel.function);
    return heddle_note_launch(status);
}

/* Makes the driver's request from the runtime's, for any type of node. */
static enum status describe_node(const struct node_request *given, struct node_request *request)
{
    if (!given || given->type == NODE_KERNEL)
        return describe_kernel(given ? &given->kernel : NULL, request);
    *request = *given;
    return given->type == NODE_COPY ? describe_box_copy(&given->runtime_copy, &request->copy) : STATUS_OK;
}

static enum status add_node(void **node, void *graph, void *const *dependencies, const uint64_t *data, size_t count,
                            struct node_request *given)
{
    struct node_request request;
    enum status status = describe_node(given, &request);
    if (status == STATUS_OK)
        status = cuGraphAddNode_v2(node, graph, dependencies, data, count, &request);
    /* These types of node return an address, or their bodies, in their parameters. */
    if (status == STATUS_OK && (given->type == NODE_ALLOCATE || given->type == NODE_CONDITIONAL))
        *given = request;
    return status;
}

static enum status get_kernel(void *node, struct kernel_request *out)
{
    RETURN_IF_ERROR(cuGraphKernelNodeGetParams(node, out));
    out->function = (void *)host_function_of(out->function);
    return STATUS_OK;
}

static enum status get_copy(void *node, struct box_copy *out)
{
    struct copy_request request;
    return cuGraphMemcpyNodeGetParams(node, &request) ?: box_copy_of_request(&request, out);
}

static enum status create_condition(void **condition, void *graph, unsigned value, unsigned flags)
{
    void *context = NULL;
    return cuCtxGetCurrent(&context) ?: cuGraphConditionalHandleCreate(condition, graph, context, value, flags);
}

/* Defines an entry point in which `description` fills the variable `request`, and then `body` uses it. */
#define NODE_ENTRY(name, parameters, description, body)    \
    EXPORT enum status name parameters                     \
    {                                                      \
        struct node_request request = {.type = NODE_COPY}; \
        return ENTERED((description) ?: (body));           \
    }

/* Defines the entry points that change a node, and its clone in an executable graph. */
#define SETTERS(Kind, Form, parameters, description)                                                        \
    NODE_ENTRY(cudaGraph##Kind##NodeSetParams##Form, (void *node, UNPACK parameters), description,          \
               cuGraphNodeSetParams(node, &request))                                                        \
    NODE_ENTRY(cudaGraphExec##Kind##NodeSetParams##Form, (void *executable, void *node, UNPACK parameters), \
               description, cuGraphExecNodeSetParams(executable, node, &request))
#define WHERE void **node, void *graph, void *const *dependencies

/* Defines those, and the entry point that adds such a node. */
#define NODE_CALLS(Kind, Form, parameters, description)                                               \
    NODE_ENTRY(cudaGraphAdd##Kind##Node##Form, (WHERE, size_t count, UNPACK parameters), description, \
               cuGraphAddNode_v2(node, graph, dependencies, NULL, count, &request))                   \
    SETTERS(Kind, Form, parameters, description)

NODE_CALLS(Kernel, , (const struct kernel_request *given), describe_kernel(given, &request))
NODE_CALLS(Memcpy, , (const struct box_copy *given), describe_box_copy(given, &request.copy))
NODE_CALLS(Memcpy, 1D, (void *to, const void *from, size_t bytes, enum direction direction),
           describe_row_copy(to, from, bytes, direction, &request.copy))
NODE_CALLS(Memcpy, ToSymbol,
           (const void *symbol, const void *from, size_t bytes, size_t offset, enum direction direction),
           describe_symbol_copy(symbol, offset, true, from, bytes, direction, &request.copy))
NODE_CALLS(Memcpy, FromSymbol, (void *to, const void *symbol, size_t bytes, size_t offset, enum direction direction),
           describe_symbol_copy(symbol, offset, false, to, bytes, direction, &request.copy))
SETTERS(, , (const struct node_request *given), describe_node(given, &request))

ENTRY(cudaGraphKernelNodeGetParams, (void *node, struct kernel_request *out), get_kernel(node, out))
ENTRY(cudaGraphMemcpyNodeGetParams, (void *node, struct box_copy *out), get_copy(node, out))
ENTRY(cudaGraphConditionalHandleCreate, (void **condition, void *graph, unsigned value, unsigned flags),
      create_condition(condition, graph, value, flags))

#if CUDA_MAJOR == 12
ENTRY(cudaGraphAddNode, (WHERE, size_t count, struct node_request *given),
      add_node(node, graph, dependencies, NULL, count, given))
ENTRY(cudaGraphAddNode_v2, (WHERE, const uint64_t *data, size_t count, struct node_request *given),
      add_node(node, graph, dependencies, data, count, given))
#else
ENTRY(cudaGraphAddNode, (WHERE, const uint64_t *data, size_t count, struct node_request *given),
      add_node(node, graph, dependencies, data, count, given))
#endif
