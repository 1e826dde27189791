/* Copies and fills. Every call for one becomes a request in three dimensions (copy_calls.c), and comes here.
 *
 * The device cannot see pageable memory. So a small copy from it travels in the command, and any other goes through a
 * staging buffer, with the calling thread waiting for each piece. The device sees registered memory as it does pinned.
 */
#pragma once

#include "cuda/driver_api.h"

/* A copy whose arrays and offsets have been resolved to addresses. `size.x` is in bytes. */
struct copy {
    struct box {
        char *start;
        size_t pitch, slice_pitch;
    } to, from;
    struct triple size;
};

/* A copy with one pageable side, split in two at a staging buffer. */
struct staged_copy {
    struct copy on_host, on_device;
    bool host_is_first;
};

/* What a call promises about when its copy happens. */
enum copy_mode {
    /* As cuMemcpyAsync. */
    COPY_ASYNCHRONOUS,
    /* A batch's copies say when their source may be read, with these values of CUmemcpySrcAccessOrder. */
    SOURCE_IN_STREAM_ORDER = 1,
    SOURCE_DURING_CALL = 2,
    SOURCE_ANY_TIME = 3,
    /* As cuMemcpy. */
    COPY_BLOCKING,
};

/* Does a copy in a stream or, if the stream is being captured, adds a node for it. */
enum status submit_copy(const struct copy_request *request, void *stream, enum copy_mode mode);

/* Does a fill in a stream or, if the stream is being captured, adds a node for it. */
enum status submit_fill(struct fill_request request, void *stream, enum copy_mode mode);

/* Checks a request, and resolves its sides. The size is zeros if there is nothing to copy. */
enum status copy_resolve(const struct copy_request *request, struct copy *copy);

/* Succeeds if each side of a copy that the device can see lies within an allocation. */
enum status copy_check(const struct copy *copy);

/* Whether the device cannot see one side of a copy: it is neither CUDA's memory nor within one registration. */
bool box_is_pageable(struct box box, struct triple size);

/* Splits a copy with one pageable side in two, through a buffer that has room for all its bytes. */
struct staged_copy copy_through(struct copy copy, void *buffer);

/* Makes the command for a copy of which the device can see both sides. The caller sets its stream. */
struct command copy_command(struct copy copy);

/* Makes the command for a host callback that does a copy on the host. `*copy` must last until it has run. */
struct command copy_on_host_command(struct copy *copy);

/* Checks a fill, and makes its command. The caller sets its stream. */
enum status fill_command(const struct fill_request *request, struct command *command);
