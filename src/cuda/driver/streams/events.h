/* Events. The device knows when each has happened; the driver keeps its flags, and its part in a stream capture. */
#pragma once

#include "cuda/driver/contexts/stream_state.h"

struct event {
    uint32_t handle; /* on the device */
    unsigned flags;
    bool was_recorded;                      /* outside a capture */
    struct stream_capture *_Atomic capture; /* in which it was last recorded, while that lasts */
    edge_list dependencies;                 /* the nodes that it stands for there */
};

/* Finds the event that a handle names. */
enum status event_find(const void *handle, struct event **event);
