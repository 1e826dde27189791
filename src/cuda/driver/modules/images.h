/* Images: the bytes that a module is loaded from. An image is PTX, a cubin, a fat binary, or what the linker made.
 * CUDA gives an image's start but not its size, which each kind tells in its own way. */
#pragma once

#include "cuda/driver_api.h"

/* Starts the linker's output, in a struct fat_binary_header. */
#define LINKED_MAGIC UINT32_C(0x4b4e4c48)

struct image {
    char *bytes; /* on the heap; the image's user frees them */
    size_t size;
};

/* Copies the image that starts at an address, or that nvcc's wrapper there points to. `name` is for messages. */
enum status image_copy(const void *start, const char *name, struct image *image);

/* Reads an image from a file. */
enum status image_read(const char *path, struct image *image);

/* Adds bytes to the end of an image. */
enum status image_append(struct image *image, const void *bytes, size_t size);

/* Whether an image in memory is a fat binary, or nvcc's wrapper of one. */
bool image_is_fat_binary(const void *start);

/* Whether an image is none of the binary kinds, and so must be PTX. */
bool image_is_text(struct image image);
