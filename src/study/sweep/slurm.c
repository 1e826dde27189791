#include "study/sweep/slurm.h"

#include "base/host/file.h"
#include "base/host/host_clock.h"
#include "study/sweep/fingerprint.h"
#include "study/sweep/points.h"
#include "study/sweep/process.h"
#include "study/sweep/programs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOG "slurm.log"
#define FIRST_PAUSE_SECONDS 0.25
#define LONGEST_PAUSE_SECONDS 30.0

/* Slurm's default MaxArraySize allows no index above 1000. */
enum { ARRAY_TASKS = 1000, MAX_FAILED_QUERIES = 5, ANSWER_BYTES = 64 };

/* An option, such as --name, with the name of this sweep's jobs as its value. */
static json_t *job_name(const struct sweep *sweep, const char *option)
{
    json_auto_t *fingerprint = fingerprint_of_text(sweep->folder);
    return json_sprintf("%s=heddle-%s", option, json_string_value(fingerprint));
}

/* Asks squeue whether Slurm has a job of this sweep. Returns whether it could ask. */
static bool is_queued(const struct sweep *sweep, bool *queued, struct error *error)
{
    /* These would hide jobs from the question. */
    static const char *const filters[] = {"SQUEUE_ACCOUNT", "SQUEUE_LICENSES", "SQUEUE_PARTITION",
                                          "SQUEUE_QOS",     "SQUEUE_STATES",   "SQUEUE_USERS"};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        unsetenv(filters[i]);
    json_auto_t *words =
        json_pack("[sssso]", "squeue", "--all", "--noheader", "--format=%F", job_name(sweep, "--name"));
    char answer[ANSWER_BYTES];
    if (!process_ask(words, answer, sizeof answer, error))
        return false;
    *queued = answer[0];
    return true;
}

static bool was_ever_submitted(const struct sweep *sweep)
{
    struct file_path script = sweep_file(sweep, SLURM_SCRIPT);
    return access(script.text, F_OK) == 0;
}

static void append_way_to_cancel(const struct sweep *sweep, struct error *message)
{
    json_auto_t *name = job_name(sweep, "--name");
    error_append(message, "; --slurm waits for it, and \"scancel %s\" ends it", json_string_value(name));
}

/* It succeeds if Slurm cannot be asked: such a machine has only a copy of the folder, or no Slurm to run the job. */
bool sweep_is_off_slurm(const struct sweep *sweep, struct error *error)
{
    bool queued = false;
    if (!was_ever_submitted(sweep) || !is_queued(sweep, &queued, error) || !queued)
        return true;
    error_write(error, "Slurm still has a job in %s", sweep->folder);
    append_way_to_cancel(sweep, error);
    return false;
}

/* Writes the job script. Programs and settings are not in it, since each task reads them from sweep.json. */
static void write_script(FILE *stream, const void *subject)
{
    const struct sweep *sweep = subject;
    fputs(SLURM_SCRIPT_START " The argument is the point of the array's task 0.\nexec ", stream);
    write_word(stream, sweep->heddle);
    fputs(" sweep --out ", stream);
    write_word(stream, sweep->folder);
    fputs(" --point \"$(($1 + SLURM_ARRAY_TASK_ID))\"\n", stream);
}

/* Lists the pending points of the array that starts at `first`, in sbatch's form "0-3,7". */
static void list_tasks(const struct sweep *sweep, size_t first, char *list, size_t size)
{
    size_t count = MIN(json_array_size(sweep->points) - first, ARRAY_TASKS), length = 0;
    for (size_t from = 0, to = 0; from < count; from = ++to) {
        while (to < count && point_status(sweep, first + to) == POINT_PENDING)
            to++;
        if (to > from)
            length += (size_t)snprintf(list + length, size - length, "%s%zu-%zu", length ? "," : "", from, to - 1);
    }
    list[length] = '\0';
}

/* The log's path, escaped for sbatch. Slurm expands % in it, unless it holds a backslash; and then it takes backslashes
 * for escapes. */
static json_t *log_pattern(const struct sweep *sweep)
{
    struct file_path log = sweep_file(sweep, LOG);
    char pattern[2 * sizeof log.text], *out = pattern, special = strchr(log.text, '\\') ? '\\' : '%';
    for (const char *in = log.text; *in; *out++ = *in++)
        if (*in == special)
            *out++ = special;
    return json_stringn_nocheck(pattern, (size_t)(out - pattern));
}

/* Submits the pending points among the ARRAY_TASKS from `first` on. `job` has the number of the array that was
 * submitted before this one, if any was, and is given this one's. */
static bool submit_array(struct sweep *sweep, size_t first, const struct slurm_options *options, char job[ANSWER_BYTES],
                         struct error *error)
{
    char tasks[ARRAY_TASKS * sizeof "999-999"], limit[16] = "";
    list_tasks(sweep, first, tasks, sizeof tasks);
    if (!tasks[0])
        return true;
    if (options->jobs)
        snprintf(limit, sizeof limit, "%%%u", options->jobs);
    /* The user's options override those before them, and not those after. */
    struct file_path script = sweep_file(sweep, SLURM_SCRIPT);
    json_auto_t *words = json_pack("[sssoo]", "sbatch", "--open-mode=append", "--output", log_pattern(sweep),
                                   json_sprintf("--cpus-per-task=%u", options->cpus));
    json_auto_t *last =
        json_pack("[soooo]", "--parsable", job_name(sweep, "--job-name"), json_sprintf("--array=%s%s", tasks, limit),
                  json_string_nocheck(script.text), json_sprintf("%zu", first));
    json_array_extend(words, options->sbatch_options);
    /* The limit holds for one array only, so the arrays take turns. A cluster's name may follow a job's number. */
    if (options->jobs && job[0])
        json_array_append_new(words, json_sprintf("--dependency=afterany:%.*s", (int)strspn(job, "0123456789"), job));
    json_array_extend(words, last);
    if (!process_ask(words, job, ANSWER_BYTES, error))
        return false;
    struct error news;
    error_write(&news, "submitted Slurm job %s", job);
    sweep->report(news.message);
    return true;
}

static bool submit(struct sweep *sweep, const struct slurm_options *options, struct error *error)
{
    struct file_path script = sweep_file(sweep, SLURM_SCRIPT);
    if (!file_write_atomically(script.text, write_script, sweep, error))
        return false;
    char job[ANSWER_BYTES] = "";
    for (size_t first = 0; first < json_array_size(sweep->points); first += ARRAY_TASKS)
        if (!submit_array(sweep, first, options, job, error))
            return false;
    return true;
}

static void report_points(struct sweep *sweep)
{
    for (size_t i = 0; i < json_array_size(sweep->points); i++)
        point_report(sweep, i);
}

/* Reports points as they end, until Slurm has no job of the sweep left. It asks Slurm ever less often, since the
 * controller is shared, and puts up with a few failures to answer. */
static bool follow(struct sweep *sweep, struct error *error)
{
    double pause = FIRST_PAUSE_SECONDS, next_query = host_seconds() + pause;
    unsigned failures = 0;
    for (bool queued = true; queued && !sweep->interruption;) {
        sweep->interruption = wait_for_news(MIN(pause, 2.0));
        if (host_seconds() >= next_query) {
            failures = is_queued(sweep, &queued, error) ? 0 : failures + 1;
            pause = MIN(pause * 1.25, LONGEST_PAUSE_SECONDS);
            next_query = host_seconds() + pause;
        }
        size_t pending = sweep->counts[POINT_PENDING];
        report_points(sweep);
        if (pending && !sweep->counts[POINT_PENDING]) {
            pause = FIRST_PAUSE_SECONDS;
            next_query = host_seconds() + pause;
        }
        if (failures == MAX_FAILED_QUERIES || !sweep_save_news(sweep, error))
            return false;
    }
    return true;
}

bool sweep_run_on_slurm(struct sweep *sweep, const struct slurm_options *options, struct error *error)
{
    bool queued = false;
    if (!sweep->counts[POINT_PENDING])
        return true;
    if (!is_queued(sweep, &queued, error))
        return false;
    hold_signals();
    /* A task may have ended since the folder was read. */
    report_points(sweep);
    if (queued)
        sweep->report("waiting for the job that Slurm already has");
    if ((!queued && !submit(sweep, options, error)) || !follow(sweep, error))
        return false;
    struct error news = {"Slurm's job goes on"};
    if (sweep->interruption)
        append_way_to_cancel(sweep, &news);
    else
        error_write(&news, "Slurm's job ended early; see %s/" LOG, sweep->folder);
    if (sweep->counts[POINT_PENDING])
        sweep->report(news.message);
    return true;
}
