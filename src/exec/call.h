/* Calls and returns. A call stacks a frame of register slots on the warp's, and a frame of local memory on each
 * thread's; parameters and results are copied between the local frames. Both stacks grow as they are needed. */
#pragma once

#include "exec/warp.h"

void warp_call(struct warp *warp, const struct op *op, uint32_t mask);
void warp_return(struct warp *warp, uint32_t mask);

/* Takes bytes from the top of one thread's stack. False after a fault. */
bool warp_push_stack(struct warp *warp, const struct op *op, unsigned lane, uint64_t bytes, uint64_t align,
                     uint32_t *start);

/* A function that the system provides, such as vprintf. An argument takes a word for each eight bytes. */
typedef uint64_t system_call(struct warp *warp, const struct op *op, unsigned lane, const uint64_t *arguments);

struct system_function {
    const char *name;
    size_t parameter_count;
    system_call *call;
};

/* Null if there is none. The first knows the second's too. */
const struct system_function *system_function_named(struct text name);
const struct system_function *runtime_function_named(struct text name);
