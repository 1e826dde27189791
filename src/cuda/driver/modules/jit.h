/* What stands for the driver's JIT: its options, its error log, and the sending of an image to the device. */
#pragma once

#include "cuda/driver/driver.h"
#include "protocol/jit_settings.h"

/* A zeroed struct has the default options, and no log. */
struct jit {
    struct jit_settings settings;
    /* These lie in the program's memory, so they hold only during its call, or as long as its linker. */
    struct jit_log {
        char *text;
        size_t capacity;
        void **length; /* the option's value, which is also an answer */
    } log;
};

/* Adds a call's CUjit_option values to those that `jit` has. */
enum status jit_take_options(struct jit *jit, unsigned count, const int *options, void **values);

/* The settings as they stand in an image. CUDA_FORCE_PTX_JIT is among them only where there is a fat binary. */
struct jit_settings jit_settings_for(const struct jit *jit, bool is_fat_binary);

/* Sends a COMMAND_LOAD_MODULE, of which the caller gives the `handle` and the `memory.flags`. If the device refuses the
 * image, the log says why. */
enum status jit_send(const struct jit *jit, struct command command, const char *name, struct image image,
                     struct reply *reply);

/* Whether an image in memory is a fat binary or nvcc's wrapper of one. */
bool image_is_fat_binary(const void *start);

/* Whether it is none of the binary kinds, and so must be PTX. */
bool image_is_text(struct image image);
