/* A machine is what a probe runs on: the host's real GPU, or a model. After a failure its calls do nothing and return
 * zeros, so a probe checks nothing. */
#pragma once

#include "config/hardware.h"
#include "engines/native/driver/real_gpu.h"

enum { PROBE_PARAMETERS = 4, NO_CARVE_OUT_PREFERENCE = -1 };

/* A launch of one of the kernels of kernels/probes.cu. */
struct probe_launch {
    const char *kernel;
    uint32_t ctas, threads;
    int carve_out_percent;
    uint64_t parameters[PROBE_PARAMETERS];
};

struct machine {
    /* Copies from the host to the machine's memory. */
    void (*write)(struct machine *machine, uint64_t to, const void *from, size_t bytes);
    /* Zeroes some of its memory. */
    void (*clear)(struct machine *machine, uint64_t to, size_t bytes);
    /* Reads 64 bits of its memory. */
    uint64_t (*read_word)(struct machine *machine, uint64_t from);
    /* Makes a launch so many times, and gives the seconds between two events around them. */
    double (*run)(struct machine *machine, const struct probe_launch *launch, unsigned times);
    /* Frees the machine. */
    void (*close)(struct machine *machine);

    uint64_t memory, memory_bytes; /* the one allocation that all probes share */
    uint64_t memory_taken;         /* how far into it they have got */
    bool has_failed;
    struct error error;
};

/* The text of kernels/probes.ptx. */
extern const char probes_ptx[];

/* Opens a machine on the real GPU, which must outlive it. Returns null on failure. */
struct machine *real_machine_open(struct real_gpu *real_gpu, uint64_t memory_bytes, struct error *error);

/* Opens a machine that simulates some hardware, which must outlive it. Returns null on failure. */
struct machine *model_machine_open(const struct hardware *hardware, uint64_t memory_bytes, struct error *error);
