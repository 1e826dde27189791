/* A link carries a process's commands to the device: through a ring under `heddle run`, or through the kernel driver
 * in a guest. The connection owns it. Any thread may send, but only one at a time may open or close. */
#pragma once

#include "protocol/ring.h"
#include "protocol/scatter/scatter.h"

#include <pthread.h>

struct link {
    const struct link_ops *ops;
    int file; /* the socket or the guest's device, or -1 */
    /* Only the local link uses the rest. */
    struct ring *ring;         /* null unless it is mapped */
    pthread_mutex_t ring_lock; /* over the ring's writing end, and the claiming of its reply slots */
    bool has_lent_memory;      /* under that lock too */
    bool has_scatter_thread;   /* and so the two fields below */
    pthread_t scatter_thread;
    struct scatter_channel scatter;
};

/* What one kind of link does. */
struct link_ops {
    /* Makes a context on the device, and fills in its addresses. Returns a descriptor of the memory that both sides
     * see, for the caller to close; or -1, with errno set. */
    int (*open)(struct link *link, struct greeting *greeting);
    /* Sends a command, and waits for the reply unless `reply` is null. `reply_payload` is null, or has room for the
     * largest. An urgent command is one that all others may be waiting for. Returns false if the device has gone. */
    bool (*send)(struct link *link, struct command command, const void *payload, struct reply *reply,
                 void *reply_payload, bool is_urgent);
    /* Ends the context, after its memory has been unmapped. Returns once the device has freed it, so that the next
     * context finds the memory free. */
    void (*close)(struct link *link);
    /* Drops this process's end without a word to the device, after a failed `open` or in the child of a fork. */
    void (*forget)(struct link *link);
    /* Returns when the run is over, if the process is still there. */
    void (*await_end)(struct link *link);
    /* Gives the device a way into the process's memory, before any is registered. */
    enum status (*lend_memory)(struct link *link);
    /* Keeps the pages of a new registration where the device can reach them. */
    enum status (*pin)(struct link *link, const void *start, size_t bytes, bool writes);
    /* Lets go of a registration's pages, before it ends. */
    void (*unpin)(struct link *link, const void *start);
};

/* The link to `heddle run` on the same machine. */
extern const struct link_ops local_link;

/* The link through a guest's kernel driver. */
extern const struct link_ops guest_link;

/* Whether this process runs in a guest, and so needs guest_link. */
bool link_is_in_guest(void);
