/* CUDA contexts. A process's contexts share its connection, and so its addresses, as they do under unified addressing.
 * Each has its own default stream, limits and copies of libraries, and owns what was made while it was current. */
#pragma once

#include "cuda/driver/driver.h"

struct context {
    void *handle;
    _Atomic uint64_t id; /* never reused; the primary context has a new one after each reset */
    _Atomic unsigned flags, cache_preference;
    _Atomic unsigned users;
    _Atomic bool is_active;   /* it has been used since it was made or reset */
    _Atomic bool is_attached; /* the device knows its default stream */
    struct stream default_stream;
    size_t first_object; /* the count of objects when it became active; none before that is its own */
    struct {
        bool is_set;
        uint64_t value;
    } limits[LIMIT_COUNT];
    struct possession *possessions; /* ownership.c */
    struct context *next_active;
};

/* The calling thread's. Null if it has none, or if that has been destroyed. */
struct context *context_current(void);

/* The context with that id, or null if it has ended. */
struct context *context_with_id(uint64_t id);

/* The first of the active contexts. The driver's lock covers the list. */
struct context *contexts_active(void);

/* The id of the current context or, in a thread with none, of the primary one. */
uint64_t context_current_id(void);

/* Makes a context current for one call, until `context_leave`, which gives `status` back. */
enum status context_enter(const struct context *context);
enum status context_leave(enum status status);

/* Sends the device the limits that serve all active contexts, after one has ended. */
void limits_forget_context(const struct context *ended);
