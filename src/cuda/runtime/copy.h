/* Copies and fills. Each of the runtime's many forms becomes the driver's most general request. Graphs' copy nodes
 * convert theirs with the same functions. */
#pragma once

#include "cuda/driver_api.h"

/* cudaMemcpyKind */
enum direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED };

/* Makes the driver's request from a cudaMemcpy3DParms. */
enum status describe_box_copy(const struct box_copy *box, struct copy_request *request);

/* Makes the driver's request from the arguments of cudaMemcpy. */
enum status describe_row_copy(void *to, const void *from, size_t bytes, enum direction direction,
                              struct copy_request *request);

/* Makes the driver's request for a copy to or from a variable. `other` is the copy's other side. */
enum status describe_symbol_copy(const void *symbol, size_t offset, bool to_symbol, const void *other, size_t bytes,
                                 enum direction direction, struct copy_request *request);

/* Turns the driver's request back into a cudaMemcpy3DParms, for a program that reads a node's parameters. */
enum status box_copy_of_request(const struct copy_request *request, struct box_copy *box);
