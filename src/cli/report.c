/* `heddle report`: writes one HTML page that explains and compares results. */
#include "study/report/report.h"

#include "cli/commands.h"
#include "cli/common/failure.h"
#include "results/files/results_folder.h"

#include <argp.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_FILE "report.html"

static error_t parse(int key, char *value, struct argp_state *state)
{
    (void)value;
    switch (key) {
    case ARGP_KEY_NO_ARGS: argp_error(state, "which results? A run leaves them in heddle-out"); return 0;
    case ARGP_KEY_ARGS: *(char ***)state->input = state->argv + state->next; return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static void print_outcome(const char *path, const struct report_data *data)
{
    fprintf(stderr, "heddle: wrote %s, on %zu run%s", path, data->runs, data->runs == 1 ? "" : "s");
    if (data->failed_runs)
        fprintf(stderr, ", of which %zu left no results", data->failed_runs);
    fputc('\n', stderr);
}

/* Returns the exit status. */
static int write_report(char *const *folders, struct report_data *data)
{
    char path[PATH_MAX + sizeof "/" PAGE_FILE];
    struct error error;
    if (!report_gather(folders, data, &error) || !results_folder_may_replace(*folders, PAGE_FILE, &error))
        return fail(EXIT_USAGE, "%s", error.message);
    snprintf(path, sizeof path, "%s/" PAGE_FILE, *folders);
    if (!report_write_page(path, data->json, &error))
        return fail(EXIT_FAILURE, "%s", error.message);
    print_outcome(path, data);
    return EXIT_SUCCESS;
}

int report_command(int argc, char **argv)
{
    const struct argp parser = {.parser = parse,
                                .args_doc = "DIR...",
                                .doc = "Explains the results in each DIR, which is the --out of a run or of a sweep, "
                                       "and compares them. Writes report.html into the first; it works offline."};
    char **folders = NULL;
    argp_parse(&parser, argc, argv, 0, NULL, &folders);
    for (char **folder = folders; *folder; folder++)
        for (size_t length = strlen(*folder); length > 1 && (*folder)[length - 1] == '/'; length--)
            (*folder)[length - 1] = '\0';
    struct report_data data;
    int status = write_report(folders, &data);
    free(data.json);
    return status;
}
