/* What memory.c offers beside driver.h's. */
#pragma once

#include "cuda/driver/contexts/ownership.h"

/* As allocate, for memory that the program may use only from this point of a stream on. */
enum status allocate_in_stream(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag, uint32_t stream);

/* How a context owns an allocation of this kind. */
enum possession_kind possession_of(uint64_t kind);

/* Whether it comes from a pool that still exists. */
bool allocation_is_pooled(const struct allocation *allocation);

/* As send_in_memory, for a reply with a payload, which the caller frees. */
enum status fetch_in_memory(struct command command, const void *payload, const void *bytes, size_t size,
                            struct reply *reply, void **reply_payload);
