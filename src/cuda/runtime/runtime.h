/* What the files of the runtime that call the driver by hand share. */
#pragma once

#include "cuda/driver_api.h"
#include "cuda/runtime/entry.h"

/* errors.c: forgets the last error of the thread that is calling. */
void clear_last_error(void);

/* registry.c: the kernels and variables that the program's modules registered, loaded on first use. */
/* From a kernel's host stub, or a cudaKernel_t, to a CUfunction; and back where there is a stub. */
enum status find_kernel(const void *host_function, void **function);
const void *host_function_of(void *function);
enum status find_variable(const void *host_variable, char **address, size_t *bytes);

/* launch.c: the runtime tells an impossible shape from other invalid values. */
enum status explain_launch(enum status status, struct extent grid, struct extent block);

/* copy.c: the runtime's ways of describing a copy, in the driver's. */
enum direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED };

enum status describe_box_copy(const struct box_copy *box, struct copy_request *request);
enum status describe_row_copy(void *to, const void *from, size_t bytes, enum direction direction,
                              struct copy_request *request);
enum status describe_symbol_copy(const void *symbol, size_t offset, bool to_symbol, const void *other, size_t bytes,
                                 enum direction direction, struct copy_request *request);
/* And back. */
enum status recall_box_copy(const struct copy_request *request, struct box_copy *box);
