/* The stand-in for the driver's JIT. The device does the compiling, so this module keeps only the JIT's options and its
 * error log, and sends images to the device. */
#pragma once

#include "cuda/driver/modules/images.h"
#include "protocol/jit_settings.h"

/* The JIT's options, and where its errors go. A zeroed struct has the default options, and no log. */
struct jit {
    struct jit_settings settings;
    /* These lie in the program's memory, so they hold only during its call, or as long as its linker. */
    struct jit_log {
        char *text;
        size_t capacity;
        void **length; /* the option that gave the capacity, in which CUDA returns the text's length */
    } log;
};

/* Adds a call's CUjit_option values to those that `jit` has. */
enum status jit_take_options(struct jit *jit, unsigned count, const int *options, void **values);

/* Returns the settings to put in an image. CUDA_FORCE_PTX_JIT is among them only for a fat binary. */
struct jit_settings jit_settings_for(const struct jit *jit, bool is_fat_binary);

/* Sends a COMMAND_LOAD_MODULE, of which the caller gives the `handle` and the `memory.flags`. If the device refuses the
 * image, the log says why. */
enum status jit_send(const struct jit *jit, struct command command, const char *name, struct image image,
                     struct reply *reply);
