/* What graphs keep alive by counting references: user objects, the conditions of conditional nodes, and the memory of
 * allocation nodes. A graph's clones refer to the same ones. */
#pragma once

#include "cuda/driver/graph/graph.h"

/* The first member of each such object. */
struct graph_resource {
    void *handle;                                 /* in the table of objects */
    uint64_t users;                               /* the references of graphs and of the program */
    void (*end)(struct graph_resource *resource); /* is called when the last has gone */
};

/* The 32 bits of device memory that a conditional node tests. */
struct condition {
    struct graph_resource resource;
    void *address;
    bool is_reset; /* at each launch, to `value` */
    unsigned value;
};

/* Gives a graph `count` more references to a resource. */
enum status graph_retain(struct graph *graph, struct graph_resource *resource, uint64_t count);

/* Like graph_retain, but faster, for a resource to which the graph is known to have no references yet. */
enum status graph_retain_new(struct graph *graph, struct graph_resource *resource, uint64_t count);

/* Drops `count` references to a resource, and destroys it after the last. */
void graph_resource_release(struct graph_resource *resource, uint64_t count);

/* Whether a resource is a user object. */
bool graph_resource_is_user_object(const struct graph_resource *resource);

/* Returns a resource as a condition, or null if it is something else. */
const struct condition *graph_resource_as_condition(const struct graph_resource *resource);
