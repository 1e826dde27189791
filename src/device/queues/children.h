/* The children of work that starts work of its own: a kernel that launches kernels (dynamic parallelism), or a graph.
 * They go into streams that their parent's group owns, and the parent is over only once those have all drained.
 *
 * There can be far more of those streams than could run at once. So they wait in a queue until they are admitted among
 * the busy ones, and leave again while their first work only waits for its own children or for an event. */
#pragma once

#include "device/queues/stream.h"

struct child_group {
    struct stream *parent_stream; /* the parent is its first work */
    size_t busy_streams;          /* those of the group that have work, apart from `tail` */
    bool is_parent_asleep;        /* `parent_stream` is off the list of busy streams until they have drained */
    void *resources;              /* a search tree; see child_resources.h */

    /* If the parent is a kernel. */
    struct stream *tail;    /* cudaStreamTailLaunch, which is held back until all else is done; or null */
    uint64_t tail_launches; /* that it holds */

    /* If the parent is a graph. */
    const struct loaded_graph *graph;
    size_t *dependencies_left; /* by node */
};

/* The group of a stream's first work, which is made if that has none. Null when out of memory. */
struct child_group *child_group_need(struct stream *parent_stream);

/* Frees a group, which may be null, with all that its parent made. */
void child_group_destroy(struct context *context, struct child_group *group);

/* Makes a stream in a group. Null when out of memory. */
struct stream *child_group_add_stream(struct context *context, struct child_group *group);

/* Lets a group's tail launches start, if all its other children are done. Call it once the parent's own part is over.
 */
void child_group_release_tail(struct context *context, struct child_group *group);

/* Makes a child's stream, which has just been given its only work, wait for a place among the busy ones. */
void child_stream_wake(struct context *context, struct stream *stream);

/* Counts a child's stream that has run out of work. The last of its group wakes their parent. */
void child_stream_drained(struct context *context, struct stream *stream);

/* Makes children's streams busy while there are places. Returns whether it admitted any. */
bool children_admit(struct context *context);

/* The program's own stream from whose work a stream descends, which may be that stream itself. */
const struct stream *stream_root(const struct stream *stream);

/* The kernel or the graph whose children a stream holds. Null for the program's own streams. */
static inline const struct work *stream_parent(const struct stream *stream)
{
    return stream->group ? stream->group->parent_stream->first : NULL;
}
