/* The traces of a run: files that are written while it goes on. Each is an observer (device/engine/observer.h), which
 * observing.h shows every launch to. Whoever assembles the system owns the traces. docs/guides/traces.md has their
 * formats. */
#pragma once

#include "device/engine/observer.h"

/* What --trace and --trace-window ask for. */
struct trace_options {
    unsigned kinds; /* a bit for each kind of trace, by its place in trace.c's list */
    bool has_window;
    uint64_t first_cycle, last_cycle; /* the window, in cycles of the SM clock */
};

/* Adds the kinds that a text such as "perfetto,vcd" names to the options. */
bool trace_parse_kinds(const char *text, struct trace_options *options, struct error *error);

/* Sets the options' window from a text such as "1000-2000" or "1000-". */
bool trace_parse_window(const char *text, struct trace_options *options, struct error *error);

/* Checks that a run which times nothing can write the traces that the options ask for. */
bool trace_check_untimed(const struct trace_options *options, struct error *error);

/* The name of the file of the kind of trace whose bit has this number. */
const char *trace_file_name(unsigned kind);

struct traces;

/* Starts a run's traces, before its system is made. The hardware must outlive the traces, and they must outlive the
 * system. Null on failure. */
struct traces *traces_open(const struct trace_options *options, const struct hardware *hardware, const char *folder,
                           struct error *error);

/* The list of observers that write the traces; null if there are none. */
struct observer *traces_observers(const struct traces *traces);

/* Removes the traces that could not be written, so that a full disk has room again. Call it often during the run. */
void traces_drop_failed(struct traces *traces);

/* Removes all the traces, when the disk has no room for the statistics. False if none was left to remove. */
bool traces_drop_all(struct traces *traces);

/* Frees the traces at the end of the run. With `keeps`, the file of each that is whole appears under its name, and the
 * result is false if any is not whole. */
bool traces_close(struct traces *traces, bool keeps, struct error *error);

/* The observer through which one plug-in sees each step. */
struct plugin_observer {
    struct observer observer;
    struct plugin *plugin;
};

/* Makes an observer in `room` for each plug-in that has an `observe` function. Returns a list of those, followed by
 * `others`. Call it before the system is made. */
struct observer *observe_for_plugins(const struct hardware *hardware, struct plugin_observer room[MAX_PLUGINS],
                                     struct observer *others);
