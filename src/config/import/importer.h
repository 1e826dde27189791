/* The state of one import, and what its steps share. An option of GPGPU-Sim's is "carried over" when it sets a
 * parameter. What cannot be carried over is that option's "loss", which the user is told of, so that no option is
 * dropped in silence. Errors leave through the escape. Nothing outside this folder uses this header. */
#pragma once

#include "config/rules.h"

/* An option of gpgpusim.config, or of the BookSim file that it names. */
struct option {
    const char *name, *value;
    const char *place; /* FILE:LINE, or just the file if this is the default */
    const char *loss;  /* what was not carried over, and why; null if nothing */
    bool is_default;   /* the file does not give it, so it has GPGPU-Sim's default */
    bool is_used;      /* some step has looked at it */
};

struct importer {
    struct escape escape;
    struct arena arena;            /* holds the options and their texts */
    LIST(struct option *) options; /* in the order in which they were first met */
    struct text_map by_name;       /* the same, by their names in small letters */
    const char *path;              /* of the file whose options are being imported */
    struct hardware *hardware;
    hardware_rules *rules;
    struct option *sources[PARAMETER_COUNT]; /* the option that gave each parameter, or null */
};

/* Reading the files: read.c */

/* Reads the options of a gpgpusim.config, and of the files that it includes. */
void read_options(struct importer *importer, const char *path);

/* Reads the options of the BookSim file whose name is the value of `file`. */
void read_interconnect(struct importer *importer, const struct option *file);

/* Options: options.c */

/* Formats a text into the importer's arena. */
char *import_format(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);

/* Adds an option that has been read. It replaces an earlier one of the same name. */
struct option *option_add(struct importer *importer, struct text name, struct text value, const char *place);

/* Finds the option of that name, in any case of letters; null if there is none. */
struct option *option_find(const struct importer *importer, const char *name);

/* Finds an option, or adds it with GPGPU-Sim's default. From then on it counts as carried over, but for its losses. */
struct option *option_take(struct importer *importer, const char *name, const char *default_value);

/* Takes an option that is off by default, and says whether it is on. One that has no value is on. */
bool option_take_flag(struct importer *importer, const char *name);

/* Ends the import with an error which says what the option's value should have been. */
void option_refuse(struct importer *importer, const struct option *option, const char *expected)
    __attribute__((noreturn));

/* Reads an option's value as one whole number, and refuses any other value. */
uint64_t option_number(struct importer *importer, const struct option *option);

/* Reads an option's value as a list of from `least` to `most` whole numbers, and returns how many there are. */
size_t option_numbers(struct importer *importer, const struct option *option, uint64_t *numbers, size_t least,
                      size_t most);

/* Notes a part of an option that is not carried over. */
void note_loss(struct importer *importer, struct option *option, const char *format, ...) PRINTF_LIKE(3);

/* Setting parameters: options.c */

/* Sets the parameter at `path` from an option. If Heddle does not allow the value, that is the option's loss. */
void carry_text(struct importer *importer, struct option *option, const char *path, const char *value);

/* Sets the parameter at `path` to a number in its smallest unit, or to the nearest that it allows. */
void carry_number(struct importer *importer, struct option *option, const char *path, uint64_t value);

/* Sets the parameter at `path` to Heddle's name for a value. `names` is "THEIRS=OURS THEIRS=OURS ...". Returns whether
 * the value was one of theirs. */
bool carry_name(struct importer *importer, struct option *option, const char *path, const char *value,
                const char *names);

/* An option that is a parameter under another name. */
struct direct_option {
    const char *name, *default_value;
    const char *path; /* null if Heddle has no such parameter, and always works as `default_value` says */
};

/* Carries over each option of a table. */
void carry_directly(struct importer *importer, const struct direct_option *table, size_t count);

/* Converts a delay from the SM's cycles, in which GPGPU-Sim counts some of the memory system's, to another clock's. */
uint64_t from_sm_cycles(const struct importer *importer, uint64_t cycles, uint64_t hertz);

/* The steps, in their order. All need the clocks to have been imported. */

/* Imports the shader cores. */
void import_sm(struct importer *importer);

/* Imports the memory partitions. */
void import_dram(struct importer *importer);

/* Imports the caches and shared memory. It needs the count of DRAM channels. */
void import_caches(struct importer *importer);

/* Imports the interconnect. It needs the counts of SMs and slices. */
void import_network(struct importer *importer);
