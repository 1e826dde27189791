/* What a probe runs on: the host's GPU, or a model. After a failure, calls do nothing and give zeros. */
#pragma once

#include "config/hardware.h"
#include "engines/native/card.h"

enum { PROBE_PARAMETERS = 4, NO_CARVE_OUT_PREFERENCE = -1 };

struct probe_launch {
    const char *kernel;
    uint32_t ctas, threads;
    int carve_out_percent;
    uint64_t parameters[PROBE_PARAMETERS];
};

struct machine {
    void (*write)(struct machine *machine, uint64_t to, const void *from, size_t bytes);
    void (*clear)(struct machine *machine, uint64_t to, size_t bytes);
    uint64_t (*read_word)(struct machine *machine, uint64_t from);
    /* Makes a launch so many times, and gives the seconds between two events around them. */
    double (*run)(struct machine *machine, const struct probe_launch *launch, unsigned times);
    void (*close)(struct machine *machine);

    uint64_t memory, memory_bytes, memory_taken;
    bool has_failed;
    struct error error;
};

extern const char probes_ptx[];

/* Null on failure. The card, or the hardware, must outlive it. */
struct machine *card_machine_open(struct card *card, uint64_t memory_bytes, struct error *error);
struct machine *model_machine_open(const struct hardware *hardware, uint64_t memory_bytes, struct error *error);
