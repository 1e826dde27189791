/* The latest copies and fills that have reached a page of global memory. A transfer leaves no access records, which
 * would take nine times its size. Kernels and later transfers compare themselves with this log instead. */
#pragma once

#include "base/util.h"

/* The rows of one side of a copy or a fill that lie in one page. */
struct logged_transfer {
    uint32_t offset, row_bytes, rows, pitch;
    uint32_t serial; /* of its task (streams/tasks.h) */
    uint8_t chain;   /* likewise */
    bool writes;
};

enum { TRANSFER_LOG_ENTRIES = 256 };

/* A zeroed log is empty. */
struct transfer_log {
    uint32_t count;
    struct logged_transfer entries[TRANSFER_LOG_ENTRIES]; /* the oldest first */
};

/* The offset at which a logged transfer's last row ends. */
static inline uint32_t logged_transfer_end(const struct logged_transfer *entry)
{
    return entry->offset + (entry->rows - 1) * entry->pitch + entry->row_bytes;
}

/* Whether any of a logged transfer's rows has any of these bytes of its page. */
bool logged_transfer_overlaps(const struct logged_transfer *entry, uint32_t offset, uint32_t bytes);

/* Drops the transfers that have reached some bytes, since those have been allocated anew. */
void transfer_log_forget(struct transfer_log *log, uint32_t offset, uint32_t bytes);
