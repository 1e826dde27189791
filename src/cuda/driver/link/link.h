/* The ways in which a process's commands reach the device. Any thread may send, but only one may open or close. */
#pragma once

#include "protocol/ring.h"

struct link {
    /* Makes a context. Gives a descriptor of the memory that both sides see, for the caller to close; or -1. */
    int (*open)(struct greeting *greeting);
    /* With no `reply` it does not wait. `reply_payload` is null, or has room for the largest. An urgent command is one
     * that all others may be waiting for. False if the device has gone. */
    bool (*send)(struct command command, const void *payload, struct reply *reply, void *reply_payload, bool is_urgent);
    /* Once its memory is unmapped. Returns when the context has been freed, so that the next finds the memory back. */
    void (*close)(void);
    /* For the child of a fork. */
    void (*forget)(void);
    /* Returns when the run is over, if the process is still there. */
    void (*await_end)(void);
    /* Gives the device a way into the process's memory, before any is registered. */
    enum status (*lend_memory)(void);
    /* Keeps the pages of a new registration where the device can reach them. */
    enum status (*pin)(const void *start, size_t bytes, bool writes);
    /* Lets them go, before it ends. */
    void (*unpin)(const void *start);
};

extern const struct link local_link, guest_link;

bool link_is_in_guest(void);
