
#include "study/report/gather.h"

#include "base/host/file.h"
#include "config/parameter.h"
#include "results/energy.h"
#include "results/files/members.h"
#include "study/report/report.h"
#include "study/report/run.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { SWEEP_FORMAT = 1 };

/* The most launches and instructions that a page lists: about 20 MB, which a browser opens in a second or two. */
enum { MOST_DETAIL = 400000 };

json_t *share(struct gathering *gathering, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (text && !json_object_get(gathering->shared_places, text)) {
        json_object_set_new(gathering->shared_places, text,
                            json_integer((json_int_t)json_array_size(gathering->shared)));
        json_array_append(gathering->shared, value);
    }
    json_t *place = text ? json_incref(json_object_get(gathering->shared_places, text)) : json_null();
    free(text);
    json_decref(value);
    return place;
}

void packed_rows_add(struct packed_rows *rows, json_t *row)
{
    bool is_first = !rows->stream;
    if (is_first)
        rows->stream = open_memstream(&rows->text, &rows->length);
    if (rows->stream) {
        fputc(is_first ? '[' : ',', rows->stream);
        json_dumpf(row, rows->stream, JSON_COMPACT);
    }
    json_decref(row);
}

json_t *packed_rows_finish(struct packed_rows *rows)
{
    if (!rows->stream)
        return json_string("[]");
    fputc(']', rows->stream);
    bool is_whole = !ferror(rows->stream);
    is_whole &= fclose(rows->stream) == 0;
    json_t *text = is_whole ? json_stringn(rows->text, rows->length) : NULL;
    free(rows->text);
    return text;
}

/* When a folder's file was last written, in seconds; or a negative number if it is not there. */
static double written_at(const char *folder, const char *name)
{
    char path[PATH_MAX + NAME_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return stat(path, &status) == 0 ? (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec : -1;
}

bool folder_has(const char *folder, const char *name)
{
    return written_at(folder, name) >= 0;
}

json_t *read_json(const char *folder, const char *name, int format, const struct streamed_array *arrays,
                  struct error *error)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    json_t *json = json_stream_file(path, arrays ?: &(const struct streamed_array){0}, error);
    if (!json || integer_at(json, "format") == format)
        return json;
    if (integer_at(json, "format") > format)
        error_write(error, "%s: its format is %lld, and this Heddle reads only %d; use a later one", path,
                    (long long)integer_at(json, "format"), format);
    else
        error_write(error, "%s: it has no \"format\", so Heddle did not write it", path);
    json_decref(json);
    return NULL;
}

static json_t *new_run(const char *folder)
{
    return json_pack("{s:o, s:[]}", "folder", text_json(text_of(folder)), "lacks");
}

/* Writes some text to the page's data, and then a value. */
static bool write_value(struct gathering *gathering, const char *before, const json_t *value, struct error *error)
{
    fputs(before, gathering->stream);
    return json_dumpf(value, gathering->stream, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0 ||
           error_set(error, "out of memory");
}

static bool write_run(struct gathering *gathering, const json_t *run, struct error *error)
{
    const char *separator = gathering->runs ? "," : "";
    gathering->runs++;
    gathering->failed_runs += json_object_get(run, "failure") != NULL;
    return write_value(gathering, separator, run, error);
}

/* A point's status as it is now. A point may have ended since its sweep last saved, as on Slurm while nothing waits for
 * it. */
static const char *present_status(const json_t *point, const char *folder)
{
    const char *saved = json_string_value(json_object_get(point, "status"));
    if (strcmp(saved, "pending") != 0 && strcmp(saved, "unreadable") != 0)
        return saved;
    char path[PATH_MAX + NAME_MAX], *exit_status = NULL;
    size_t size = 0;
    struct error ignored;
    snprintf(path, sizeof path, "%s/exit-status", folder);
    const char *status = saved;
    if (file_read(path, &exit_status, &size, &ignored) && size)
        status = strcmp(exit_status, "0\n") == 0 ? "ok" : "failed";
    free(exit_status);
    return status;
}

/* Adds one point of a sweep. One that cannot be read counts as failed, and does not stop the report. */
static bool gather_point(struct gathering *gathering, const char *sweep_folder, const json_t *point,
                         struct error *error)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s", sweep_folder, json_string_value(json_object_get(point, "folder")));
    json_auto_t *run = new_run(folder);
    const char *status = present_status(point, folder);
    json_object_set(run, "program", json_object_get(point, "program"));
    json_object_set(run, "settings", json_object_get(point, "settings"));
    struct error cause;
    if (strcmp(status, "ok") != 0) {
        json_object_set_new(run, "failure", json_string(status));
        json_object_set(run, "failure_detail", json_object_get(point, "status_detail"));
    } else if (!gather_run(gathering, folder, run, &cause)) {
        json_object_set_new(run, "failure", json_string("unreadable"));
        json_object_set_new(run, "failure_detail", text_json(text_of(cause.message)));
    }
    return write_run(gathering, run, error);
}

static bool gather_sweep(struct gathering *gathering, const char *folder, struct error *error)
{
    json_auto_t *sweep = read_json(folder, "sweep.json", SWEEP_FORMAT, NULL, error);
    json_t *points = json_object_get(sweep, "points");
    if (!sweep)
        return false;
    if (!json_array_size(points))
        return error_set(error, "%s/sweep.json: it has no points", folder);
    for (size_t i = 0; i < json_array_size(points); i++) {
        json_t *point = json_array_get(points, i);
        json_error_t problem;
        if (json_unpack_ex(point, &problem, JSON_VALIDATE_ONLY, "{s:s, s:s, s:{}, s:s}", "folder", "program",
                           "settings", "status") != 0)
            return error_set(error, "%s/sweep.json: point %zu: %s", folder, i, problem.text);
        if (!gather_point(gathering, folder, point, error))
            return false;
    }
    return true;
}

/* Adds the run or the sweep that a folder holds. */
static bool gather_folder(struct gathering *gathering, const char *folder, struct error *error)
{
    /* Runs and sweeps have the same default folder, so it may hold both. */
    if (written_at(folder, "sweep.json") > written_at(folder, "stats.json"))
        return gather_sweep(gathering, folder, error);
    if (!folder_has(folder, "stats.json"))
        return error_set(error, "%s: %s; give the --out folder of a run or a sweep", folder,
                         folder_has(folder, ".") ? "it has no stats.json or sweep.json" : "there is no such folder");
    json_auto_t *run = new_run(folder);
    return gather_run(gathering, folder, run, error) && write_run(gathering, run, error);
}

/* Opens the data's object with what the parameters and the statistics mean. */
static bool write_declarations(struct gathering *gathering, struct error *error)
{
    json_auto_t *parameters = json_array(), *meanings = json_object();
    FOR_EACH_PARAMETER(each)
        json_array_append_new(parameters, json_pack("[ss]", each->path, each->description));
    for (const struct counter_info *info = counter_table; info < counter_table + COUNTER_COUNT; info++)
        json_object_set_new(meanings, info->name, json_string(info->description));
    for (int part = 0; part < ENERGY_PARTS; part++)
        json_object_set_new(meanings, energy_parts[part].name, json_string(energy_parts[part].description));
    return write_value(gathering, "{\"parameters\":", parameters, error) &&
           write_value(gathering, ",\"meanings\":", meanings, error);
}

static bool write_data(struct gathering *gathering, char *const *folders, struct error *error)
{
    if (!write_declarations(gathering, error))
        return false;
    fputs(",\"runs\":[", gathering->stream);
    for (; *folders; folders++)
        if (!gather_folder(gathering, *folders, error))
            return false;
    if (!write_value(gathering, "],\"shared\":", gathering->shared, error))
        return false;
    fputc('}', gathering->stream);
    return !ferror(gathering->stream) || error_set(error, "out of memory");
}

bool report_gather(char *const *folders, struct report_data *data, struct error *error)
{
    json_auto_t *shared = json_array(), *shared_places = json_object();
    size_t length = 0;
    *data = (struct report_data){0};
    struct gathering gathering = {.stream = open_memstream(&data->json, &length),
                                  .shared = shared,
                                  .shared_places = shared_places,
                                  .detail_left = MOST_DETAIL};
    if (!gathering.stream)
        return error_set(error, "out of memory");
    bool is_whole = write_data(&gathering, folders, error);
    if (fclose(gathering.stream) != 0)
        is_whole = error_set(error, "out of memory");
    data->runs = gathering.runs;
    data->failed_runs = gathering.failed_runs;
    return is_whole;
}
