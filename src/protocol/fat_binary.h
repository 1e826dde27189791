/* The outside of a fat binary, which clients and the device both need: enough to tell where one ends. */
#pragma once

#include <stdint.h>

#define FAT_BINARY_MAGIC UINT32_C(0xba55ed50)

struct fat_binary_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entries_bytes;
};

#define ADVICE_STATIC_RUNTIME                                                                                 \
    "links NVIDIA's CUDA runtime statically, and Heddle cannot replace that; rebuild it with \"nvcc -cudart " \
    "shared\", "                                                                                              \
    "or with NVCC_APPEND_FLAGS='-cudart shared -lineinfo' in the environment"

#define ADVICE_NO_PTX                                                                           \
    "holds machine code but no PTX; rebuild it with \"nvcc -arch=compute_75\", add \"-gencode " \
    "arch=compute_75,code=compute_75\" or \"-lineinfo\", or set NVCC_APPEND_FLAGS='-cudart shared -lineinfo'"
