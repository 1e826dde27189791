/* Tasks, and the vector clocks that order them. A task is work that reaches memory: a kernel, a copy, a fill or an
 * allocation in a stream. Each takes its process's next serial numbers: one for each CTA of a kernel, or else one.
 *
 * Tasks are sorted into chains, in which each comes after the one before. So all that comes before a piece of work is
 * told by one serial number for each chain, which is a vector clock. */
#pragma once

#include "ir/op.h"
#include "tools/check/common/process.h"
#include "tools/check/shadow/access_record.h"

/* With more unordered tasks than this at once, some share a chain, and races among those are missed. */
enum { CHAINS = 64 };

/* For each chain, the highest serial number that comes before. */
struct vector_clock {
    uint32_t serials[CHAINS];
};

/* Makes a clock come after all that another comes after. */
void vector_clock_join(struct vector_clock *clock, const struct vector_clock *other);

enum __attribute__((packed)) task_kind { TASK_KERNEL, TASK_COPY, TASK_FILL, TASK_ALLOCATION };

struct task {
    uint32_t first_serial, last_serial;
    uint32_t kernel; /* its handle, or 0 */
    uint32_t stream; /* the program's own, from whose work it descends */
    uint8_t chain;
    enum task_kind kind;
    bool is_in_graph, is_from_kernel;
    bool has_fenced; /* so a flag that it sets may pass its results to a kernel that runs beside it */
};

/* Whether a task comes before the work that has this clock. */
static inline bool task_precedes(const struct task *task, const struct vector_clock *clock)
{
    return task->last_serial <= clock->serials[task->chain];
}

/* Makes a process's table of tasks. Null when out of memory. */
struct task_table *task_table_create(void);

/* Frees a table, which may be null. */
void task_table_destroy(struct task_table *table);

/* Gives a task that is starting its chain and so many serial numbers, and enters it in the table and in its own clock.
 * False when out of memory. */
bool task_table_add(struct task_table *table, struct task *task, uint32_t serial_count, struct vector_clock *clock);

/* The task that took a serial number. Null if it is so old that it has been forgotten. */
struct task *task_table_find(struct task_table *table, uint32_t serial);

/* The clock that comes after every task so far. */
const struct vector_clock *task_table_latest(const struct task_table *table);

/* Whether any task so far does not come before a clock. */
bool task_table_has_concurrent(const struct task_table *table, const struct vector_clock *clock);

/* For the newest task and its clock: a serial number below which all tasks come before it. */
uint32_t task_table_first_concurrent(const struct task_table *table, const struct task *task,
                                     const struct vector_clock *clock);

/* The operation of a kernel's task that left an access record. Null if the kernel has been unloaded. */
const struct op *task_find_op(const struct checked_process *process, const struct task *task,
                              struct access_record record);

/* A digest that is the same for each launch of a task's kernel, or for each transfer of its kind. */
uint64_t digest_task(const struct task *task);

/* Appends words such as "kernel blur in stream 2" to a message. */
void task_append_name(const struct checked_process *process, const struct task *task, struct error *text);

/* Appends words such as "the default stream" to a message. */
void stream_append_name(uint32_t handle, struct error *text);
