/* Builds a device for a hardware description, and gives it its engines. */
#pragma once

#include "device/device.h"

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
    void (*report)(void *listener, const char *message);
    void *listener;
};

#define DEFAULT_GPU "a100"

/* `is_native` is null where that mode cannot be had. */
bool simulator_parse_mode(const char *name, bool *is_timed, bool *is_native, struct error *error);

struct engine *simulator_create_functional(const struct hardware *hardware, unsigned threads, enum jit_mode jit,
                                           struct error *error);

/* Every check of a hardware description, those of the layers that read it included. It loads the plug-ins. */
bool simulator_check_hardware(struct hardware *hardware, struct error *error);

/* The hardware must have passed the check, and must outlive the device. Null on failure. */
struct device *simulator_create(const struct hardware *hardware, const struct simulator_options *options,
                                struct error *error);

/* timed_engine.c */
struct engine *timed_engine_create(const struct device_options *options, struct error *error);
