#include "tools/check/shadow/transfer_log.h"

bool logged_transfer_overlaps(const struct logged_transfer *entry, uint32_t offset, uint32_t bytes)
{
    if (offset >= logged_transfer_end(entry) || offset + bytes <= entry->offset)
        return false;
    if (offset <= entry->offset || entry->rows == 1)
        return true;
    uint32_t offset_in_row = (offset - entry->offset) % entry->pitch;
    return offset_in_row < entry->row_bytes || offset_in_row + bytes > entry->pitch;
}

void transfer_log_forget(struct transfer_log *log, uint32_t offset, uint32_t bytes)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < log->count; i++)
        if (!logged_transfer_overlaps(&log->entries[i], offset, bytes))
            log->entries[kept++] = log->entries[i];
    log->count = kept;
}
