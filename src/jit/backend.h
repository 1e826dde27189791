/* What the JIT asks of its code generator: a module, built from llvm/, that is loaded only when a kernel is hot. */
#pragma once

#include "jit/plan.h"

struct backend;

struct backend_calls {
    /* Starts a code generator. `cache_folder` is empty for no cache. Null on failure. */
    struct backend *(*open)(const char *cache_folder, struct error *error);
    /* Compiles a chunk, and gives it its exits, from the plan's arena. The code lasts as long as the backend. Null on
     * failure. */
    compiled_code *(*compile)(struct backend *backend, struct plan *plan, struct chunk *chunk, struct error *error);
    /* Frees the backend and all its code. */
    void (*close)(struct backend *backend);
};

/* The one symbol that the module exports. */
extern const struct backend_calls heddle_jit_backend;
