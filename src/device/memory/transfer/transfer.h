/* Moves the data of a copy or a fill, between a process's own pages, its registered host memory, and bytes that came
 * with a command. When that happens, and how long it takes, is for the streams above. */
#pragma once

#include "device/memory/memory.h"

/* One side of a transfer. It has a view or a registration, except that the source of a fill has neither. */
struct transfer_side {
    struct stretch span; /* from its first byte to its last, with any gaps between its rows */
    uint8_t *view;       /* the host's, of the process's own pages or of a command's bytes */
    const struct registration *registration;
};

/* A copy or a fill whose memory has been found. It is valid until memory is next freed, unmapped or unregistered. */
struct memory_transfer {
    const struct copy_command *shape; /* its addresses, rows and pitches; a fill's value is in `from` */
    bool is_fill;
    bool has_inline_source; /* it copies the bytes that came with its command, so its source has no address */
    struct transfer_side target, source;
};

/* Finds the memory of a copy or a fill. `payload` is the source of a copy, unless it is empty. False unless each side
 * lies within one allocation or registration, and the target may be written. */
bool transfer_prepare(struct memory_transfer *transfer, const struct memory *memory, const struct copy_command *shape,
                      bool is_fill, struct text payload);

/* Moves the data, and tells the memory's listeners. False if the program has unmapped registered memory that it uses.
 */
bool transfer_perform(const struct memory_transfer *transfer, struct memory *memory);

/* Whether an address is in pinned or registered memory, which a transfer reaches across the host's link. */
bool transfer_crosses_link_at(const struct memory *memory, uint64_t address);
