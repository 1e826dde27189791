/* A span: the simulator's own addresses that hold one process's GPU memory. They must lie side by side and never move,
 * but computing clusters limit how many addresses a process may have mapped. So a span is claimed in a part of the
 * address space where Linux puts nothing by itself, and only the pieces in use are mapped. */
#pragma once

#include "base/util.h"

struct host_span {
    uint8_t *start; /* null unless it is claimed */
    uint64_t bytes;
    bool is_reserved; /* those parts were full or forbidden, so all of it is mapped, with no access where unused */
};

/* Finds room for a span. With `may_reserve`, it may take any addresses that are free. False, with errno, if none. */
bool host_span_claim(struct host_span *span, uint64_t bytes, bool may_reserve);

/* Gives the span up. Its pieces must have been unmapped. */
void host_span_release(struct host_span *span);

/* Maps private zeros at a piece that is not in use. False, with errno, on failure. */
bool host_span_map(const struct host_span *span, uint64_t offset, uint64_t bytes);

/* Maps part of a file, which others map too, at a piece that is not in use. False, with errno, on failure. */
bool host_span_map_file(const struct host_span *span, uint64_t offset, uint64_t bytes, int file, uint64_t file_offset);

/* Gives a piece, and its memory, back to the host. */
void host_span_unmap(const struct host_span *span, uint64_t offset, uint64_t bytes);
