/* What memory.c offers beside driver.h's. */
#pragma once

#include "cuda/driver/driver.h"

/* As send_in_memory, for a reply with a payload, which the caller frees. */
enum status fetch_in_memory(struct command command, const void *payload, const void *bytes, size_t size,
                            struct reply *reply, void **reply_payload);
