/* Assembles a system from options: its GPU, its engines, and the tools that are its hook clients. Every way in does so
 * here. */
#pragma once

#include "engines/timed/timing.h"
#include "jit/jit.h"
#include "tools/selection.h"

struct simulator_options {
    bool is_timed;
    unsigned threads; /* of the functional engine; 0 for OpenMP's choice */
    enum jit_mode jit;
    struct selection selection;
    struct observer *observers;
    bool checks;    /* only in a run that is not timed */
    bool uses_card; /* the host's GPU, for what is not timed */
    bool verifies;  /* on that GPU, whatever runs on the CPU */
    bool keeps_images;
    bool warms_caches;     /* functional launches leave the L2 as timing would, and for that run on one thread */
    bool reverses_modules; /* to show that the order of SystemC's processes does not matter */
    const struct selection *captured; /* the launches to capture in `capture_folder`, or null */
    const char *capture_folder;
    struct timed_engine_maker host; /* of a simulation that ticks the GPU's models itself; else zeros */
    void (*report)(void *listener, const char *message);
    void *listener;
};

/* A system, and those of its hook clients that have something to say about the run. The system owns them. */
struct simulator {
    struct system *system;
    struct timing *timing;
    struct offload *offload; /* null unless the run uses the host's GPU */
    struct checker *checker; /* null unless it is checked */
    struct capture *capture; /* null unless it captures launches */
    struct simulator_options options;
};

#define DEFAULT_GPU "a100"

/* `is_native` is null where that mode cannot be had. */
bool simulator_parse_mode(const char *name, bool *is_timed, bool *is_native, struct error *error);

/* Every check of a hardware description, those of the layers that read it included. It loads the plug-ins. */
bool simulator_check_hardware(struct hardware *hardware, struct error *error);

/* Assembles a simulator. The hardware must have passed the check, and must outlive it. Null on failure. */
struct simulator *simulator_create(const struct hardware *hardware, const struct simulator_options *options,
                                   struct error *error);

/* Destroys a simulator, which may be null, with its system. */
void simulator_destroy(struct simulator *simulator);
