/* The options of a configuration, and their way into the hardware. Errors leave through the escape. */
#pragma once

#include "config/rules.h"

struct option {
    const char *name, *value;
    const char *place; /* FILE:LINE, or just the file if this is the default */
    const char *loss;  /* what was not carried over, and why */
    bool is_default, is_used;
};

struct importer {
    struct escape escape;
    struct arena arena;
    LIST(struct option *) options;
    struct text_map by_name;
    const char *path;
    struct hardware *hardware;
    hardware_rules *rules;
    struct option *sources[PARAMETER_COUNT]; /* the option that gave each parameter, or null */
};

/* read.c */
void read_options(struct importer *importer, const char *path);
void read_interconnect(struct importer *importer, const struct option *file);

/* options.c */
char *import_format(struct importer *importer, const char *format, ...) PRINTF_LIKE(2);
/* A later option replaces an earlier one of its name. */
struct option *option_add(struct importer *importer, struct text name, struct text value, const char *place);
struct option *option_find(const struct importer *importer, const char *name);
/* The option, or else GPGPU-Sim's default for it. From then on it counts as carried over, but for its losses. */
struct option *take(struct importer *importer, const char *name, const char *default_value);
void option_refuse(struct importer *importer, const struct option *option, const char *expected)
    __attribute__((noreturn));
uint64_t number_of(struct importer *importer, const struct option *option);
/* Reads a list of from `least` to `most` whole numbers, and gives their count. */
size_t numbers_of(struct importer *importer, const struct option *option, uint64_t *numbers, size_t least, size_t most);
void lose(struct importer *importer, struct option *option, const char *format, ...) PRINTF_LIKE(3);

/* These set a parameter. If Heddle does not allow the value, that is the option's loss. A number is in the parameter's
 * smallest unit, and gives way to the nearest that is allowed. */
void carry_text(struct importer *importer, struct option *option, const char *path, const char *value);
void carry(struct importer *importer, struct option *option, const char *path, uint64_t value);

/* An option that is a parameter under another name. Without a path, Heddle always works as `default_value` says. */
struct direct_option {
    const char *name, *default_value, *path;
};

void carry_directly(struct importer *importer, const struct direct_option *table, size_t count);

/* `names` is "THEIRS=OURS THEIRS=OURS ...". Says whether the value was one of theirs. */
bool carry_name(struct importer *importer, struct option *option, const char *path, const char *value,
                const char *names);

/* caches.c */
void import_caches(struct importer *importer);
/* Each of these needs the clocks. */
void import_sm(struct importer *importer);
void import_dram(struct importer *importer);
/* This needs the counts of SMs and slices. */
void import_network(struct importer *importer);

/* GPGPU-Sim counts some delays of the memory system in the SM's cycles. */
static inline uint64_t from_sm_cycles(const struct importer *importer, uint64_t cycles, uint64_t hertz)
{
    return (uint64_t)((double)cycles * (double)hertz / (double)importer->hardware->sm.hertz + 0.5);
}
