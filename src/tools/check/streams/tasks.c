#include "tools/check/streams/tasks.h"

#include "base/list.h"
#include "device/modules/kernels.h"
#include "exec/explain.h"

/* Once there are this many tasks, the older half is forgotten. */
enum { MOST_TASKS = 1 << 17 };

struct task_table {
    LIST(struct task) tasks;    /* by serial number */
    size_t last_found;          /* among them */
    uint32_t serials_used;      /* the last one */
    struct vector_clock latest; /* the last serial number of each chain */
};

void vector_clock_join(struct vector_clock *clock, const struct vector_clock *other)
{
    for (unsigned chain = 0; chain < CHAINS; chain++)
        clock->serials[chain] = MAX(clock->serials[chain], other->serials[chain]);
}

struct task_table *task_table_create(void)
{
    return calloc(1, sizeof(struct task_table));
}

void task_table_destroy(struct task_table *table)
{
    if (table)
        free(table->tasks.items);
    free(table);
}

/* Adding */

/* A chain whose last task comes before the clock, or else the one that has been still for longest. */
static uint8_t choose_chain(const struct task_table *table, const struct vector_clock *clock)
{
    const uint32_t *latest = table->latest.serials;
    unsigned stillest = 0;
    for (unsigned chain = 0; chain < CHAINS; chain++) {
        if (latest[chain] <= clock->serials[chain])
            return (uint8_t)chain;
        if (latest[chain] < latest[stillest])
            stillest = chain;
    }
    return (uint8_t)stillest;
}

/* Also forgets all tasks if the serial numbers have wrapped round, so that the list stays sorted. */
static void forget_old_tasks(struct task_table *table, const struct task *next)
{
    size_t count = table->tasks.count;
    if (count && next->last_serial <= table->tasks.items[count - 1].last_serial)
        table->tasks.count = 0;
    if (table->tasks.count < MOST_TASKS)
        return;
    table->tasks.count = MOST_TASKS / 2;
    memcpy(table->tasks.items, table->tasks.items + MOST_TASKS / 2, MOST_TASKS / 2 * sizeof(struct task));
}

bool task_table_add(struct task_table *table, struct task *task, uint32_t serial_count, struct vector_clock *clock)
{
    task->chain = choose_chain(table, clock);
    task->first_serial = table->serials_used + 1;
    table->serials_used += serial_count;
    task->last_serial = table->serials_used;
    table->latest.serials[task->chain] = task->last_serial;
    clock->serials[task->chain] = task->last_serial;
    forget_old_tasks(table, task);
    return LIST_APPEND(&table->tasks, *task);
}

/* Searching */

/* The index of the first task that has this serial number or a higher one. */
static size_t search_tasks(const struct task_table *table, uint32_t serial)
{
    size_t low = 0, high = table->tasks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->tasks.items[middle].last_serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool task_has_serial(const struct task_table *table, size_t index, uint32_t serial)
{
    return index < table->tasks.count && table->tasks.items[index].first_serial <= serial &&
           serial <= table->tasks.items[index].last_serial;
}

struct task *task_table_find(struct task_table *table, uint32_t serial)
{
    if (!task_has_serial(table, table->last_found, serial))
        table->last_found = search_tasks(table, serial);
    if (!task_has_serial(table, table->last_found, serial))
        return NULL;
    return &table->tasks.items[table->last_found];
}

const struct vector_clock *task_table_latest(const struct task_table *table)
{
    return &table->latest;
}

bool task_table_has_concurrent(const struct task_table *table, const struct vector_clock *clock)
{
    for (unsigned chain = 0; chain < CHAINS; chain++)
        if (table->latest.serials[chain] > clock->serials[chain])
            return true;
    return false;
}

/* A number that is too low only sends more accesses the slow way, so the search is short. */
uint32_t task_table_first_concurrent(const struct task_table *table, const struct task *task,
                                     const struct vector_clock *clock)
{
    enum { MOST_SEARCHED = 256 };
    uint32_t bound = task->first_serial;
    for (unsigned chain = 0; chain < CHAINS; chain++)
        if (table->latest.serials[chain] > clock->serials[chain])
            bound = MIN(bound, clock->serials[chain] + 1);
    size_t index = search_tasks(table, bound);
    size_t end = MIN(table->tasks.count, index + MOST_SEARCHED);
    while (index < end && task_precedes(&table->tasks.items[index], clock))
        index++;
    return index < table->tasks.count ? table->tasks.items[index].first_serial : task->first_serial;
}

/* Describing */

/* Null unless the task is a kernel that is still loaded. */
static const struct kernel *kernel_of_task(const struct checked_process *process, const struct task *task)
{
    const struct loaded_kernel *loaded = kernel_find(process->context, task->kernel);
    return loaded ? loaded->kernel : NULL;
}

const struct op *task_find_op(const struct checked_process *process, const struct task *task,
                              struct access_record record)
{
    const struct kernel *kernel = kernel_of_task(process, task);
    return kernel && record_op(record) < kernel->ops.count ? &kernel->ops.items[record_op(record)] : NULL;
}

uint64_t digest_task(const struct task *task)
{
    return scramble(scramble(task->kernel) + task->kind + 1);
}

void stream_append_name(uint32_t handle, struct error *text)
{
    if (handle == DEFAULT_STREAM)
        error_append(text, "the default stream");
    else
        error_append(text, "stream %u", handle);
}

void task_append_name(const struct checked_process *process, const struct task *task, struct error *text)
{
    static const char *const nouns[] = {[TASK_KERNEL] = "a kernel",
                                        [TASK_COPY] = "a copy",
                                        [TASK_FILL] = "a memset",
                                        [TASK_ALLOCATION] = "an allocation"};
    const struct kernel *kernel = kernel_of_task(process, task);
    if (kernel) {
        char name[256];
        kernel_display_name(kernel->function->name, name, sizeof name);
        error_append(text, "kernel %s", name);
    } else {
        error_append(text, "%s", nouns[task->kind]);
    }
    if (task->is_in_graph)
        error_append(text, " of a graph");
    if (task->is_from_kernel)
        error_append(text, " launched by a kernel");
    error_append(text, " in ");
    stream_append_name(task->stream, text);
}
