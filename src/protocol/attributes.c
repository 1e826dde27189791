#include "protocol/attributes.h"

uint64_t device_attribute(const struct device_description *gpu, unsigned attribute)
{
    enum { WIDTH = MAX_TEXTURE_WIDTH, HEIGHT = MAX_TEXTURE_HEIGHT, CUBED = MAX_TEXTURE_3D, SIDE = MAX_TEXTURE_SIDE };
    enum { LAYERS = MAX_TEXTURE_LAYERS, CUBE_FACES = LAYERS / 6 * 6 };
    bool from_ampere = gpu->major >= 8, from_hopper = 10 * gpu->major + gpu->minor >= FIRST_CLUSTER_CAPABILITY;
    // clang-format off
    const uint64_t values[LAST_ATTRIBUTE + 1] = {
        [1] = gpu->cta_threads, MAX_BLOCK_XY, MAX_BLOCK_XY, MAX_BLOCK_Z, MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ,
        [8] = gpu->cta_shared_bytes,
        [9] = CONSTANT_MEMORY_BYTES,
        [10] = WARP_SIZE,
        [11] = INT32_MAX,                                        /* pitch */
        [12] = MIN(gpu->sm_registers, 65536),                    /* registers of a CTA */
        [13] = gpu->sm_khz,
        [14] = TEXTURE_ALIGNMENT,
        [15] = true,                                             /* copies overlap kernels */
        [ATTRIBUTE_SM_COUNT] = gpu->sm_count,
        [19] = true,                                             /* maps host memory */
        [21] = WIDTH, WIDTH, HEIGHT, CUBED, CUBED, CUBED,        /* textures: 1-D, 2-D, 3-D */
        [27] = SIDE, SIDE, LAYERS,                               /* 2-D layers */
        [30] = TEXTURE_ALIGNMENT,                                /* of surfaces */
        [31] = true,                                             /* concurrent kernels */
        [36] = gpu->memory_khz, gpu->memory_bus_bits, gpu->l2_bytes, gpu->sm_threads,
        [40] = 2,                                                /* copy engines */
        [41] = true,                                             /* unified addressing */
        [42] = SIDE, LAYERS,                                     /* textures: 1-D layers */
        [44] = true, SIDE, SIDE,                                 /* gathers */
        [47] = CUBED / 2, CUBED / 2, CUBED,                      /* the other 3-D shape */
        [51] = TEXTURE_PITCH_ALIGNMENT,
        [52] = SIDE, SIDE, CUBE_FACES,                           /* cubes, and their layers */
        [55] = SIDE, WIDTH, HEIGHT, CUBED, CUBED, CUBED,         /* surfaces: 1-D, 2-D, 3-D */
        [61] = SIDE, LAYERS, SIDE, SIDE, LAYERS,                 /* their layers */
        [66] = SIDE, SIDE, CUBE_FACES,                           /* their cubes */
        [ATTRIBUTE_MAX_LINEAR_TEXELS] = MAX_LINEAR_TEXELS,
        [70] = WIDTH, 65000, 2 * MIB - TEXTURE_PITCH_ALIGNMENT,  /* textures on pitched memory */
        [73] = SIDE, SIDE,                                       /* 2-D mipmaps */
        [ATTRIBUTE_MAJOR] = gpu->major,
        [ATTRIBUTE_MINOR] = gpu->minor,
        [77] = SIDE,                                             /* 1-D mipmaps */
        [78] = true, true, true,                                 /* priorities; global and local data in the L1 */
        [81] = gpu->sm_shared_bytes, gpu->sm_registers,
        [83] = true,                                             /* managed memory */
        [87] = gpu->single_to_double_ratio,
        [89] = true,                                             /* which host and kernels can use at once */
        [91] = true,                                             /* registered memory has one address */
        [95] = true,                                             /* cooperative launches */
        [97] = gpu->cta_shared_opt_in_bytes,
        [99] = true,                                             /* registered memory */
        [ATTRIBUTE_VIRTUAL_MEMORY] = true,
        [106] = gpu->sm_ctas,
        [107] = from_ampere,                                     /* compressible memory */
        [108] = from_ampere ? gpu->l2_bytes / 4 * 3 : 0,         /* persisting part of the L2 */
        [109] = from_ampere ? 128 * MIB - 4 * KIB : 0,           /* access policy window */
        [111] = gpu->cta_reserved_shared_bytes,
        [113] = true,                                            /* registered read-only memory */
        [115] = true,                                            /* memory pools */
        [120] = from_hopper,                                     /* clusters */
        [126] = 1,                                               /* memory synchronisation domains */
        [127] = from_hopper,                                     /* tensor maps */
    };
    // clang-format on
    return attribute <= LAST_ATTRIBUTE ? values[attribute] : 0;
}

struct kernel_attributes kernel_attributes(const struct device_description *gpu,
                                           const struct kernel_description *kernel)
{
    return (struct kernel_attributes){.shared_bytes = kernel->static_shared_bytes,
                                      .constant_bytes = kernel->constant_bytes,
                                      .local_bytes = kernel->local_bytes,
                                      .max_threads = (int32_t)kernel->max_threads,
                                      .registers = (int32_t)kernel->registers,
                                      .ptx_version = (int32_t)kernel->ptx_target,
                                      .binary_version = (int32_t)(10 * gpu->major + gpu->minor),
                                      .max_dynamic_shared_bytes = (int32_t)default_dynamic_shared_limit(kernel),
                                      .carve_out_percent = -1,
                                      .needs_cluster = (int32_t)kernel->needs_cluster,
                                      .cluster = kernel->required_cluster};
}
