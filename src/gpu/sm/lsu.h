/* What the parts of the load-store unit share. */
#pragma once

#include "exec/bulk.h"
#include "gpu/sm/coalescer.h"
#include "gpu/sm/sm.h"

/* One instruction's access, until its last line is done. */
struct warp_access {
    STARTS_HOST_LINE struct resident_warp *warp;
    const struct op *op;
    struct grid *grid;
    struct counters *counters;
    uint32_t frame, lines_left;
    uint64_t ready_cycle;
    struct bulk_job *job;   /* if it is a bulk copy */
    uint32_t detour_cycles; /* the most that a translation, or the way to another partition of the L2, has added */
    enum request_kind kind;
    bool is_in_group; /* of asynchronous copies */
    uint8_t group;
};

struct bulk_job {
    struct bulk_copy copy;
    struct warp_access *access;
    uint32_t rows_begun;
    struct bulk_row row; /* what is left of the latest */
    uint64_t done_cycle;
    struct bulk_job *next;
};

static inline void job_queue_push(struct job_queue *queue, struct bulk_job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

struct line_access {
    union {
        struct line_access *next; /* in the queue for the L1 */
        struct miss_waiter waiter;
    };
    struct warp_access *access;
    uint64_t line, earliest_cycle;
    uint32_t bytes[LINE_SECTORS];
    enum request_kind kind;
    uint8_t sectors, serial_steps;
    bool uses_l1;
} STARTS_HOST_LINE;

/* Makes a copy one of those that its warp's next commit_group covers. */
static inline void join_open_group(struct warp_access *access)
{
    access->is_in_group = true;
    access->group = access->warp->open_group % COPY_GROUPS;
    access->warp->group_copies[access->group]++;
}

/* lsu.c */
struct warp_access *lsu_begin_access(struct sm *sm, struct resident_warp *warp, size_t lines, uint64_t cycle);
void lsu_queue_line(struct sm *sm, struct warp_access *access, const struct touched_line *touched, uint64_t cycle);
void lsu_finish_line(struct sm *sm, struct line_access *line, uint64_t cycle);
void lsu_end_access(struct sm *sm, struct warp_access *access, uint64_t cycle);

/* l1.c */
void l1_receive_replies(struct sm *sm, uint64_t cycle);
void l1_pass_tags(struct sm *sm, uint64_t cycle);

/* bulk.c */
void bulk_begin(struct sm *sm, struct resident_warp *warp, uint64_t cycle);
void bulk_step(struct sm *sm, uint64_t cycle);
/* The last of its lines is done. */
void bulk_note_arrival(struct sm *sm, struct bulk_job *job, uint64_t cycle);
