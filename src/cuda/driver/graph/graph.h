/* Graphs as the program builds them. An executable one is a clone, which is sent to the device when it is launched.
 * All of this needs the driver's lock. */
#pragma once

#include "cuda/driver/driver.h"

#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

/* What a graph and its clones keep alive together: a user's object, a condition, or a node's memory. */
struct shared {
    void *handle;
    uint64_t users;
    void (*end)(struct shared *shared);
};

struct share {
    struct shared *shared;
    uint64_t count;
};

struct condition {
    struct shared shared;
    void *address;
    bool is_reset; /* at each launch, to `value` */
    unsigned value;
};

struct dependency {
    struct node *node;
    uint64_t data; /* CUgraphEdgeData */
};

struct node {
    void *handle;         /* once the program has seen it */
    const void *original; /* the handle of the node that it is a clone of */
    struct graph *graph;
    size_t index;
    uint64_t last_successor; /* which of the graph's additions, so that one cannot name it twice */
    uint64_t last_search;    /* which of the graph's searches has come by */
    bool is_disabled;
    LIST(struct dependency) dependencies;
    LIST(struct node *) dependents;
    struct node_request request;
    struct kernel_call call; /* its parameters' allocation holds the request's array of arguments too */
    LIST(struct graph *) bodies;
};

/* Memory that a graph has allocated and freed, and that its later nodes may take. */
struct freed_block {
    struct graph_memory *memory;
    const struct node *node; /* that frees it */
};

struct graph {
    uint64_t id;
    void *handle;      /* once the program has seen it */
    bool is_body;      /* of a node, which owns it */
    unsigned captures; /* that are adding to it */
    bool has_memory_nodes, has_conditional_nodes;
    const void *executable; /* the handle of the last one that was made from it */
    bool is_abandoned;      /* it is destroyed when they have ended */
    uint64_t additions, searches;
    LIST(struct freed_block) freed_blocks;
    LIST(struct node *) nodes;
    LIST(struct share) shares;
};

/* graph.c */
enum status graph_find(const void *handle, struct graph **graph);
enum status node_find(const void *handle, struct node **node);
/* Null when out of memory. */
void *graph_handle(struct graph *graph);
void *node_handle(struct node *node);
/* Fails for a graph of which CUDA allows only one copy. `action` is what the program has tried. */
enum status graph_check_may_be_copied(const struct graph *graph, const char *action);
enum status graph_clone(const struct graph *original, struct graph **clone);
void graph_destroy(struct graph *graph);
/* Finds a node's clone in a graph or in those below it. */
enum status graph_find_clone(const struct graph *graph, const void *original, struct node **clone);
/* Adds a node from the request, or else from the call. */
enum status graph_add(struct graph *graph, struct node_request *request, const struct kernel_call *call,
                      const edge_list *edges, struct node **added);
/* Whether a node waits for another, directly or not. A long search gives up, and says no. */
bool node_is_known_to_follow(const struct node *later, const struct node *earlier);
enum status edges_gather(edge_list *edges, void *const *nodes, const uint64_t *data, size_t count);

/* nodes.c */
/* Checks the request, and copies what it points to. It writes back what a new node gives the program. */
enum status node_set(struct node *node, struct node_request *request);
/* The same for a node that has been set before. */
enum status node_change(struct node *node, struct node_request *request);
enum status node_set_call(struct node *node, const struct kernel_call *call);
enum status node_copy(struct node *to, const struct node *from);
void node_clear(struct node *node);

/* shared.c */
enum status graph_share(struct graph *graph, struct shared *shared, uint64_t count);
/* The same, for something that the graph has no share in yet. */
enum status graph_share_new(struct graph *graph, struct shared *shared, uint64_t count);
void shared_release(struct shared *shared, uint64_t count);
bool shared_is_user_object(const struct shared *shared);
/* Null if it is something else. */
const struct condition *shared_as_condition(const struct shared *shared);

/* memory.c */
/* Gives a new allocation node, which has its dependencies, its address. */
enum status graph_memory_create(const struct node *node, struct allocation_request *request);
/* For a new free node. */
enum status graph_memory_add_free(struct node *node, const void *address);
/* Says that the allocations which follow are one launch's, and so need their pages at the same time. */
void graph_memory_begin_launch(void);
/* Gives an allocation node's block its pages. `replaces` lets it take the place of its earlier self, if that is live.
 */
enum status graph_memory_prepare(const void *address, bool replaces);
/* Counts a prepared block as allocated. */
enum status graph_memory_allocate(const void *address);
/* Counts a block as freed. */
enum status graph_memory_release(const void *address);

/* upload.c: a graph as the device has it. A zeroed struct is none. It points into the graph. */
struct upload {
    uint32_t handle;
    LIST(void *) buffers;
    LIST(const struct node_request *) outside_nodes; /* those for events and memory, which each launch sees to */
    LIST(const struct condition *) conditions;       /* to be reset */
    bool has_user_objects;
};

enum status upload_create(struct upload *upload, const struct graph *graph);
void upload_end(struct upload *upload);
