/* CUDA contexts, and each thread's stack of them. A process's contexts share its connection, and so its addresses, as
 * they do under unified addressing. Each has its own default stream, limits and copies of libraries, and owns what was
 * made while it was current. teardown.c ends them, since that needs every other part of the driver. */
#pragma once

#include "cuda/driver/contexts/stream_state.h"

/* Most entry points need a current context. A file whose entry points need something else redefines this. */
#define ENTERED(body) (need_context() ?: (body))

/* The primary context's handle is not in the table of objects, so that it is there from the start. */
#define PRIMARY_CONTEXT ((void *)0x48430000)

/* The number of values of CUfunc_cache, and of CUsharedconfig. */
enum { CACHE_PREFERENCES = 4, BANK_SETTINGS = 3 };

struct context {
    void *handle;
    _Atomic uint64_t id; /* never reused; the primary context has a new one after each reset */
    _Atomic unsigned flags, cache_preference;
    _Atomic unsigned users;   /* how often the primary context is retained; 1 for any other */
    _Atomic bool is_active;   /* it has been used since it was made or reset */
    _Atomic bool is_attached; /* the device knows its default stream */
    struct stream default_stream;
    size_t first_object; /* the count of objects when it became active; none before that is its own */
    struct {
        bool is_set;
        uint64_t value;
    } limits[LIMIT_COUNT];
    struct owned *all_owned; /* a list, which only ownership.c touches */
    struct context *next_active;
};

/* Fails unless the program has called cuInit. */
enum status need_driver(void);

/* Fails unless the thread has a live current context. Also connects, and returns the error of a failed kernel. */
enum status need_context(void);

/* Fails unless there is a device with this ordinal. It connects, but succeeds even after a kernel has failed. */
enum status check_device(int device);

/* Fails unless a handle names a context. */
enum status check_context(const void *handle);

/* Returns the context that a handle names, or null. */
struct context *context_find(const void *handle);

/* The handle of the calling thread's current context, which may have been destroyed; or null. */
void *context_current_handle(void);

/* The calling thread's current context. Null if it has none, or if that has been destroyed. */
struct context *context_current(void);

/* The id of the current context or, in a thread with none, of the primary one. */
uint64_t context_current_id(void);

/* Returns the context with an id, or null if it has ended. */
struct context *context_with_id(uint64_t id);

/* Gives a context a new id, so that what was cached under its old one is seen to be stale. */
void context_renew_id(struct context *context);

/* The first of the active contexts. The driver's lock covers their list. */
struct context *contexts_active(void);

/* Takes a context that is ending off that list. Returns whether any other is still active. */
bool context_deactivate(struct context *context);

/* Makes a context current for part of one call, until context_leave. */
enum status context_enter(const struct context *context);

/* Undoes context_enter, and returns `status` unchanged. */
enum status context_leave(enum status status);

/* Waits for the work of one context. `flags` are further command flags. */
enum status context_wait(const struct context *context, uint16_t flags);

/* Waits for the work of all the process's contexts. */
enum status contexts_wait(void);

/* The percentage of the L1 that each value of CUfunc_cache asks for as shared memory, or -1 for no preference. */
extern const int carve_out_of_preference[CACHE_PREFERENCES];

/* The percentage that the current context's cache preference asks for. */
int default_carve_out(void);

/* Accepts a hint that could change only timing, and says that the models ignore it, unless `*was_said` already. */
enum status note_unmodelled(const char *what, _Atomic bool *was_said);
