/* What the files of the sweep share. */
#pragma once

#include "base/host/file.h"
#include "base/text.h"
#include "study/sweep/sweep.h"

#include <sys/types.h>

static inline const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline const char *word_at(const json_t *words, size_t index)
{
    return json_string_value(json_array_get(words, index));
}

/* programs.c */
bool is_capture(const char *program);
bool find_program(const char *name, char path[PATH_MAX]);
/* Writes a word so that a shell, or a file of programs, reads it back unchanged. */
void write_word(FILE *stream, const char *word);
json_t *command_line_of(const json_t *words);

/* plan.c: null if any point cannot run. */
json_t *sweep_plan(const struct sweep_request *request, struct error *error);
bool point_load_hardware(const struct sweep_request *request, const json_t *point, struct hardware *hardware,
                         struct error *error);

/* fingerprint.c */
json_t *fingerprint_of_text(const char *text);
/* Null unless it is a plain file that can be read. */
json_t *fingerprint_of_file(const char *path);
json_t *fingerprint_of_hardware(const struct hardware *hardware);
/* Notes in the plan what Heddle, the programs and the files that they name now hold. */
void fingerprint_files(struct sweep *sweep, const json_t *programs);

/* points.c */
struct file_path {
    char text[PATH_MAX + 64];
};

struct file_path sweep_file(const struct sweep *sweep, const char *name);
struct file_path point_file(const struct sweep *sweep, size_t index, const char *name);
/* Gives the descriptor of an empty file in a point's folder, or -1. */
int point_create_log(const struct sweep *sweep, size_t index, const char *name, struct error *error);

enum { LOCK_FAILED = -1, LOCK_IS_HELD = -2 };

/* Gives a descriptor that holds the lock on a file until it is closed, or one of those. Only the first has an error. */
int take_lock(const char *path, struct error *error);

enum point_status point_status(const struct sweep *sweep, size_t index);
bool point_record_exit(const struct sweep *sweep, size_t index, int exit_status, struct error *error);
/* Counts a point as pending, and leaves its folder as it is. */
void point_mark_pending(struct sweep *sweep, size_t index);
/* Makes a point pending, in its folder too. */
void point_forget(struct sweep *sweep, size_t index);
/* Marks every point as pending, whatever the plan said: only a point's folder is believed. */
void points_reset(struct sweep *sweep);
/* Takes a pending point's status from its folder. */
void point_refresh(struct sweep *sweep, size_t index);
/* Appends to a message which point it is, and how it ended. */
void point_describe(const struct sweep *sweep, size_t index, struct error *line);
/* Refreshes a pending point, and tells the user if it has ended. */
void point_report(struct sweep *sweep, size_t index);

/* used_files.c */
/* Has the next process that starts log the files of this point. */
bool used_files_begin(const struct sweep *sweep, size_t index, struct error *error);
/* Lists the files that a point has logged, with their fingerprints. */
bool used_files_end(struct sweep *sweep, size_t index, struct error *error);
/* False, with its name, if a file differs from what a point that has ended found in it. */
bool used_files_are_unchanged(struct sweep *sweep, struct error *error);

/* folder.c: keeps the two files near the truth, without rewriting them for every short point. */
bool sweep_save_news(struct sweep *sweep, struct error *error);

/* table.c: the file_writer of results.csv. */
void write_table(FILE *stream, const void *sweep);
/* Whether a line could be the first that it writes. */
bool is_table_heading(const char *line);

/* slurm.c: the job script, which always starts in the same way. */
#define SLURM_SCRIPT "slurm.sh"
#define SLURM_SCRIPT_START "#!/bin/sh\n# Runs one point of a sweep."

/* process.c. Signals are blocked from the first call on, and taken by the second. */
void hold_signals(void);
/* Waits until a child ends, the time passes, or a signal says to stop; gives that signal, or 0. */
int wait_for_news(double seconds);
/* Starts a program that dies with this process. `directory` may be null. */
pid_t process_start(const json_t *words, const char *directory, int out, int err, struct error *error);
/* Runs one to its end. Gives the start of its output, or fails with its complaint. */
bool process_ask(const json_t *words, char *answer, size_t size, struct error *error);
