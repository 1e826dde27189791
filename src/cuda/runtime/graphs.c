/* The nodes whose parameters differ from the driver's: kernels and copies. */
#include "cuda/refusals.h"
#include "cuda/runtime/runtime.h"

static enum status describe_kernel(const struct kernel_request *given, struct node_request *request)
{
    if (!given)
        return STATUS_INVALID_VALUE;
    *request = (struct node_request){NODE_KERNEL, .kernel = *given};
    enum status status =
        explain_launch(require(launch_shape_is_possible(given->grid, given->block)), given->grid, given->block)
            ?: find_kernel(given->function, &request->kernel.function);
    return heddle_note_launch(status);
}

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
    enum status status =
        describe_node(given, &request) ?: cuGraphAddNode_v2(node, graph, dependencies, data, count, &request);
    /* These two give something back. */
    if (status == STATUS_OK && (given->type == NODE_ALLOCATE || given->type == NODE_CONDITIONAL))
        *given = request;
    return status;
}

static enum status get_kernel(void *node, struct kernel_request *out)
{
    return cuGraphKernelNodeGetParams(node, out)
               ?: (out->function = (void *)host_function_of(out->function), STATUS_OK);
}

static enum status get_copy(void *node, struct box_copy *out)
{
    struct copy_request request;
    return cuGraphMemcpyNodeGetParams(node, &request) ?: recall_box_copy(&request, out);
}

static enum status create_condition(void **condition, void *graph, unsigned value, unsigned flags)
{
    void *context = NULL;
    return cuCtxGetCurrent(&context) ?: cuGraphConditionalHandleCreate(condition, graph, context, value, flags);
}

/* `description` fills `request`. */
#define NODE_ENTRY(name, parameters, description, body) \
    EXPORT enum status name parameters                  \
    {                                                   \
        struct node_request request = {NODE_COPY};      \
        return ENTERED((description) ?: (body));        \
    }
#define SETTERS(Kind, Form, parameters, description)                                                        \
    NODE_ENTRY(cudaGraph##Kind##NodeSetParams##Form, (void *node, UNPACK parameters), description,          \
               cuGraphNodeSetParams(node, &request))                                                        \
    NODE_ENTRY(cudaGraphExec##Kind##NodeSetParams##Form, (void *executable, void *node, UNPACK parameters), \
               description, cuGraphExecNodeSetParams(executable, node, &request))
#define WHERE void **node, void *graph, void *const *dependencies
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
