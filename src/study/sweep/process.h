/* Child processes and signals. No shell is involved, so a word is never more than a word. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <sys/types.h>

/* Blocks the signals that ask a process to stop, so that they arrive only through wait_for_news. */
void hold_signals(void);

/* Waits until a child ends, the time passes, or a signal asks to stop. Returns that signal, or else 0. */
int wait_for_news(double seconds);

/* Starts a command, which is killed if this process dies. It runs in `directory`, unless that is null, and writes to
 * the descriptors `out` and `err`. Returns its process id, or -1. */
pid_t process_start(const json_t *words, const char *directory, int out, int err, struct error *error);

/* Runs a command to its end, and gives the start of its output. If it fails, the error has its standard error. */
bool process_ask(const json_t *words, char *answer, size_t size, struct error *error);
