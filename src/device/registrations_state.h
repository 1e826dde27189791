/* For registrations.c, which keeps a context's registrations, and stand_ins.c, which serves them to kernels. */
#pragma once

#include "base/list.h"
#include "device/registrations.h"

#include <pthread.h>

/* Bytes of a stand-in that a kernel has been given to write, by the program's addresses. */
struct pending_write {
    const struct registration *registration;
    struct stretch stretch;
    bool is_certain; /* else only those that have changed are sent */
};

/* One of an engine's threads. Only it knows when its writes have been made, so each has its own list. */
struct writer {
    pthread_t thread;
    LIST(struct pending_write) writes;
};

struct registrations {
    struct registered_memory for_kernels;
    const struct memory *memory;
    void *tree; /* of struct registration */
    size_t count;
    uint64_t lowest, highest_end;

    int program_file;       /* or -1 */
    struct system_bus *bus; /* or null. With neither, as in a replay, the stand-ins are all there is. */

    /* A page that was fetched in an earlier epoch is fetched again. */
    _Atomic uint64_t epoch;
    uint64_t settled_epoch; /* no thread is using a page that was fetched before it */
    _Atomic bool is_in_use; /* since then */

    pthread_mutex_t lock; /* over the rest, the registrations' `agreed`, and changes to the epoch */
    LIST(struct writer) writers;
    bool has_failed;
};

/* A registration that has some of these bytes, or null. */
struct registration *registrations_find(const struct registrations *registrations, struct stretch stretch);

/* Calls a function for each registration, lowest first. */
typedef void registration_visitor(void *listener, struct registration *registration);
void registrations_visit(const struct registrations *registrations, registration_visitor *visit, void *listener);

/* The host's address of a byte's stand-in. */
static inline uint8_t *stand_in_on_host(const struct memory *memory, const struct registration *registration,
                                        uint64_t address)
{
    uint64_t stand_in = registration->stand_in + (address - registration->first_page_address);
    return memory->space.host + (stand_in - memory->space.base);
}

/* What kernels call. */
extern const struct registered_memory stand_in_methods;
