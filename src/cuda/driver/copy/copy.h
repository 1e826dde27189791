/* What copy.c offers beside driver.h's. */
#pragma once

#include "cuda/driver/driver.h"

/* Whether the device cannot see one side of a copy: it is neither CUDA's memory nor within one registration. */
bool box_is_pageable(struct box box, struct triple size);

/* CUmemcpySrcAccessOrder */
enum source_order { SOURCE_IN_STREAM_ORDER = 1, SOURCE_DURING_CALL, SOURCE_ANY_TIME };

/* Queues one copy of a batch. */
enum status submit_batched_copy(const struct copy_request *request, void *stream, enum source_order order);
