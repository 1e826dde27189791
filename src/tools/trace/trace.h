/* The observers of a run: its traces, which are written as it goes, and the plug-ins that watch it. */
#pragma once

#include "device/engine/observer.h"

struct trace_options {
    unsigned kinds; /* a bit for each */
    bool has_window;
    uint64_t first_cycle, last_cycle;
};

/* From "perfetto,vcd" and from "1000-2000". */
bool trace_parse_kinds(const char *text, struct trace_options *options, struct error *error);
bool trace_parse_window(const char *text, struct trace_options *options, struct error *error);
/* False if it asks for what a run that is not timed lacks. */
bool trace_check_untimed(const struct trace_options *options, struct error *error);

/* The name of the file of the kind with that bit. */
const char *trace_file_name(unsigned kind);

struct traces;

/* The hardware must outlive them, and they their device. Null on failure. */
struct traces *traces_open(const struct trace_options *options, const struct hardware *hardware, const char *folder,
                           struct error *error);
struct observer *traces_observers(const struct traces *traces);
/* Removes the traces that could not be written, so that a full disk has room again. Call it often. */
void traces_drop_failed(struct traces *traces);
/* Removes them all, to make room for the statistics. False if none was left. */
bool traces_drop_all(struct traces *traces);
/* Frees them. The files appear now, if they are to be kept and are whole. */
bool traces_close(struct traces *traces, bool keeps, struct error *error);

/* plugin.c: puts an observer for each plug-in that has one in front of a list, and returns that. */
struct plugin_observer {
    struct observer observer;
    struct plugin *plugin;
};

struct observer *observe_for_plugins(const struct hardware *hardware, struct plugin_observer room[MAX_PLUGINS],
                                     struct observer *others);
