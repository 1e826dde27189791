/* Writes a graph in Graphviz's language, for cuGraphDebugDotPrint. */
#include "base/host/file.h"
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/graph/graph.h"
#include "cuda/driver/modules/modules.h"

static void write_nodes(FILE *stream, const struct graph *graph)
{
    static const char *const names[] = {[NODE_KERNEL] = "kernel",
                                        [NODE_COPY] = "copy",
                                        [NODE_FILL] = "fill",
                                        [NODE_HOST] = "host function",
                                        [NODE_GRAPH] = "graph",
                                        [NODE_EMPTY] = "empty",
                                        [NODE_WAIT] = "wait",
                                        [NODE_RECORD] = "record",
                                        [NODE_ALLOCATE] = "allocate",
                                        [NODE_FREE] = "free",
                                        [NODE_CONDITIONAL] = "conditional"};
    FOR_EACH_ITEM(item, &graph->nodes) {
        const struct node *node = *item;
        const struct function *function = object_find(node->call.function, OBJECT_KERNEL);
        fprintf(stream, "\"%p\" [label=\"%zu: %s\\n%s\"];\n", (const void *)node, node->index,
                names[node->request.type], function ? function->name : "");
        FOR_EACH_ITEM(dependency, &node->dependencies)
            fprintf(stream, "\"%p\" -> \"%p\";\n", (void *)dependency->node, (const void *)node);
        FOR_EACH_ITEM(body, &node->bodies) {
            fprintf(stream, "subgraph \"cluster_%p\" {\nlabel=\"body of %zu\";\n", (void *)*body, node->index);
            write_nodes(stream, *body);
            fputs("}\n", stream);
        }
    }
}

static void write_graph(FILE *stream, const void *graph)
{
    fputs("digraph {\n", stream);
    write_nodes(stream, graph);
    fputs("}\n", stream);
}

static enum status print(const void *handle, const char *path)
{
    struct graph *graph = NULL;
    struct error error;
    RETURN_IF_ERROR(graph_find(handle, &graph));
    RETURN_IF_ERROR(require(path));
    return file_write_atomically(path, write_graph, graph, &error) ? STATUS_OK : STATUS_OPERATING_SYSTEM;
}

#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

/* The call's last parameter, its flags, only asks for more detail, and is ignored. */
ENTRY(cuGraphDebugDotPrint, (void *graph, const char *path), print(graph, path))
