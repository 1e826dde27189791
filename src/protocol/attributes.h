/* What CUDA programs can ask about a device and its kernels, on the host or in a kernel. */
#pragma once

#include "protocol/command.h"

/* CUDA's numbers, for the attributes that Heddle's own code asks about. */
enum {
    ATTRIBUTE_SM_COUNT = 16,
    ATTRIBUTE_MAX_LINEAR_TEXELS = 69,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_VIRTUAL_MEMORY = 102,
    LAST_ATTRIBUTE = 147,
};

/* The limits on textures, which are the same on every GPU that Heddle models. */
enum { TEXTURE_ALIGNMENT = 512, TEXTURE_PITCH_ALIGNMENT = 32, MAX_LINEAR_TEXELS = 1 << 28 };
enum {
    MAX_TEXTURE_WIDTH = 131072,
    MAX_TEXTURE_HEIGHT = 65536,
    MAX_TEXTURE_3D = 16384,
    MAX_TEXTURE_SIDE = 32768,
    MAX_TEXTURE_LAYERS = 2048
};

/* Returns a device attribute, given its number in CUdevice_attribute. A feature that Heddle lacks reads as zero. */
uint64_t device_attribute(const struct device_description *gpu, unsigned attribute);

/* The start of cudaFuncAttributes. */
struct kernel_attributes {
    uint64_t shared_bytes, constant_bytes, local_bytes;
    int32_t max_threads, registers, ptx_version, binary_version, caches_in_l1, max_dynamic_shared_bytes,
        carve_out_percent;
    int32_t needs_cluster;
    struct extent cluster;
    int32_t cluster_policy, allows_large_clusters;
};

/* Returns the attributes that a kernel has until the program sets any. */
struct kernel_attributes kernel_attributes(const struct device_description *gpu,
                                           const struct kernel_description *kernel);
