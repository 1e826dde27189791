/* Reads the image of an instantiated CUDA graph, which is a series of struct graph_node (protocol/command.h), and
 * checks it. Only graphs.c uses this header. */
#pragma once

#include "device/core/context.h"

struct loaded_node {
    struct command command;
    struct text dependencies; /* the indices of the nodes that it waits for, as packed numbers */
    struct text payload;      /* its command's */
    LIST(uint32_t) successors;
};

struct loaded_graph {
    struct arena arena; /* holds all that the graph points to */
    struct text image;
    LIST(struct loaded_node) nodes;
    LIST(uint32_t) awaited_events; /* by its nodes, and by those of its bodies; in order, and each once */
    bool has_callbacks;            /* among its nodes, or those of its bodies */
    unsigned nesting;              /* how many levels of graphs lie within it */
    uint64_t users;                /* its program, launches of it, and graphs that launch it */
    bool is_unloaded;              /* its program is not among them */
};

/* Makes a graph from a copy of an image. The graphs that it launches must be in the context. Null on failure. */
struct loaded_graph *graph_image_read(const struct context *context, struct text image, struct error *error);

/* Frees a struct loaded_graph, and nothing that it names. */
void graph_image_free(void *graph);

/* How many 32-bit numbers are packed in some bytes. */
static inline size_t packed_count(struct text numbers)
{
    return numbers.length / sizeof(uint32_t);
}

/* One of the 32-bit numbers that are packed in some bytes, which need not be aligned. */
static inline uint32_t packed_number(struct text numbers, size_t index)
{
    uint32_t number = 0;
    memcpy(&number, numbers.start + index * sizeof number, sizeof number);
    return number;
}

/* The packed handles of a node's bodies, which are the graphs that it may launch. Most nodes have none. */
static inline struct text node_bodies(const struct loaded_node *node)
{
    return node->command.kind == COMMAND_LAUNCH_GRAPH ? node->payload : (struct text){0};
}

/* The graph that one of some packed handles names, or null. */
static inline struct loaded_graph *graph_body(const struct context *context, struct text handles, size_t index)
{
    return handles_find(&context->graphs, packed_number(handles, index));
}
