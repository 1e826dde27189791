/* Which of a context's work comes before which, by streams, events, graphs and the host's waits. It is what the
 * program has asked for, and not the order in which the simulator happened to run things.
 *
 * Work that reaches memory is a task. Each task takes the run's next serial numbers: one for each CTA of a kernel, or
 * else one. Tasks are sorted into strands, in which each comes after the one before. So all that comes before a piece
 * of work is told by one number for each strand, which is a vector clock. */
#pragma once

#include "tools/check/hooks.h"

/* With more unordered tasks than this at once, some share a strand, and races among those are missed. */
enum { STRANDS = 64 };

/* For each strand, the highest serial number that comes before. */
struct work_clock {
    uint32_t known[STRANDS];
};

enum __attribute__((packed)) task_kind { TASK_KERNEL, TASK_COPY, TASK_FILL, TASK_ALLOCATION };

struct task {
    uint32_t first_serial, last_serial;
    uint32_t kernel; /* its handle, or 0 */
    uint32_t stream; /* the program's own, from whose work it descends */
    uint8_t strand;
    enum task_kind kind;
    bool is_in_graph, is_from_kernel;
    bool has_fenced; /* so a flag that it sets may pass its results to a kernel that runs beside it */
};

/* What came before a graph's node that has recorded an event. */
struct node_record {
    uint32_t event;
    struct work_clock clock;
};

/* The checker's record of one piece of work, of any kind. */
struct ordered_work {
    struct work_clock clock;    /* all that comes before it, and its own task once it has one */
    struct work_clock children; /* those of its children that have ended */
    struct task task;
    uint32_t first_rival;     /* all serial numbers below this come before it */
    bool has_fenced_for_host; /* so any write to memory that the host sees may be a flag */

    uint64_t order;
    uint32_t stream;
    uint32_t references;                 /* from its stream, from events, and from work that awaits those */
    struct ordered_work *next;           /* in its stream */
    LIST(struct ordered_work *) awaited; /* what it, or its nodes, will wait for */
    bool is_in_tail;                     /* it follows all the other children of its parent */

    /* Of a transfer: the rows of its target as they were before it, if it matters whether they change. Else null. */
    uint8_t *overwritten;

    /* Of a graph. */
    LIST(struct work_clock) node_ends; /* each node's clock, once it has ended */
    LIST(struct node_record) node_records;

    /* What it does to the allocation at `address`. */
    enum { LIFE_UNTOUCHED, LIFE_BEGINS, LIFE_BEGINS_ANEW, LIFE_ENDS } life;
    uint64_t address;
};

struct timeline;

/* Null when out of memory. */
struct timeline *timeline_create(void);
void timeline_destroy(struct timeline *timeline);

/* The record of the stream's first work. Null if the host had no memory for it. */
struct ordered_work *timeline_first_work(struct timeline *timeline, uint32_t stream);

/* The task that took a serial number. Null if it is so old that it has been forgotten. */
struct task *timeline_find_task(struct timeline *timeline, uint32_t serial);

static inline bool task_precedes(const struct task *task, const struct ordered_work *work)
{
    return task->last_serial <= work->clock.known[task->strand];
}

/* Whether the program has waited for the task, or been told that it is done. */
bool timeline_host_has_awaited(const struct timeline *timeline, const struct task *task);

/* Whether the task that took a serial number has been found, and does not come before the work. */
bool timeline_is_rival(struct timeline *timeline, uint32_t serial, const struct ordered_work *work);

/* The work has read a flag that a rival or the host has set. The checker cannot tell what the flag stands for, so all
 * that has started so far then counts as coming before. */
void timeline_note_flag_read(const struct timeline *timeline, struct ordered_work *work);

/* The work has set a flag that the host can poll, so whatever the host queues from here on may follow it. */
void timeline_note_flag_for_host(struct timeline *timeline, const struct ordered_work *work);

/* The work has read a flag that the host can set, so it may follow whatever the host has waited for. */
void timeline_note_flag_from_host(const struct timeline *timeline, struct ordered_work *work);

/* A copy has read a flag that a running kernel has set, from which the host may conclude anything. */
void timeline_note_flag_copied(struct timeline *timeline);

/* Appends words such as "kernel blur in stream 2". */
void task_append_name(const struct context *context, const struct task *task, struct error *text);

/* Appends words such as "the default stream". */
void stream_append_name(uint32_t handle, struct error *text);
