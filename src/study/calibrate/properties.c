/* Takes from the driver what it says of the real GPU. */
#include "config/rules.h"
#include "study/calibrate/calibrate.h"

/* The numbers of CUdevice_attribute. */
enum {
    SM_KHZ = 13,
    MEMORY_KHZ = 36,
    MEMORY_BUS_BITS = 37,
    L2_BYTES = 38,
    SM_THREADS = 39,
    SM_SHARED_BYTES = 81,
    SM_REGISTERS = 82,
    SM_CTAS = 106,
    RESERVED_SHARED_BYTES = 111,
};

static uint64_t attribute(struct real_gpu *real_gpu, int which)
{
    return (uint64_t)real_gpu_attribute(real_gpu, which);
}

/* Makes the real GPU's shared memory the largest carve-out, and drops any larger ones. */
static void take_shared_memory(struct real_gpu *real_gpu, struct sm_config *sm)
{
    struct size_list *sizes = &sm->shared.carve_outs;
    uint64_t most = attribute(real_gpu, SM_SHARED_BYTES);
    size_t kept = 0;
    for (size_t i = 0; i < sizes->count && kept + 1 < COUNT_OF(sizes->bytes); i++)
        if (sizes->bytes[i] < most)
            sizes->bytes[kept++] = sizes->bytes[i];
    sizes->bytes[kept] = most;
    sizes->count = kept + 1;
    sm->shared.reserved_bytes = attribute(real_gpu, RESERVED_SHARED_BYTES);
    sm->l1.size_bytes = MAX(sm->l1.size_bytes, most);
}

/* Sets DRAM's clock and channels, and the L2's size and slices. For GDDR, the driver gives the data clock, which is
 * some power of two times the command clock. Slices go with channels, as each memory controller has its own. */
static void take_memory(struct real_gpu *real_gpu, struct hardware *hardware)
{
    const uint64_t fastest_command_hertz = 4000000000;
    struct dram_config *dram = &hardware->dram;
    uint64_t bytes_a_cycle = 2 * attribute(real_gpu, MEMORY_BUS_BITS) / 8, old_channels = dram->channels;
    for (dram->hertz = 1000 * attribute(real_gpu, MEMORY_KHZ); dram->hertz > fastest_command_hertz; dram->hertz /= 2)
        bytes_a_cycle *= 2;
    dram->channels = MAX(bytes_a_cycle / dram->width_bytes, 1);
    hardware->l2.size_bytes = attribute(real_gpu, L2_BYTES);
    hardware->l2.slices = round_up(ceil_div(hardware->l2.slices * dram->channels, old_channels), 2);
}

bool take_properties(struct real_gpu *real_gpu, struct hardware *hardware, struct error *error)
{
    struct sm_config *sm = &hardware->sm;
    size_t memory_bytes = 0;
    if (!DRIVER_CALL(real_gpu, cuDeviceTotalMem, &memory_bytes, real_gpu->device))
        return error_set(error, "%s", real_gpu->failure.message);
    hardware->dram.size_bytes = memory_bytes - memory_bytes % (2 * MIB);
    hardware->compute_capability = real_gpu->capability;
    sm->count = real_gpu->sm_count;
    sm->hertz = 1000 * attribute(real_gpu, SM_KHZ);
    sm->max_warps = attribute(real_gpu, SM_THREADS) / WARP_SIZE;
    sm->max_ctas = attribute(real_gpu, SM_CTAS);
    sm->registers = attribute(real_gpu, SM_REGISTERS);
    take_shared_memory(real_gpu, sm);
    take_memory(real_gpu, hardware);
    if (!parameter_assign(hardware, parameter_find(text_of("name")), text_of(real_gpu->name), "the driver", error))
        return false;
    /* The user did not choose these values, so they must not be refused if they go unused. */
    hardware_flatten(hardware);
    /* They were stored directly, so each is assigned again, to pass the checks that a file's values get. */
    FOR_EACH_PARAMETER(parameter) {
        char value[VALUE_BYTES];
        parameter_format(hardware, parameter, value);
        if (!parameter_assign(hardware, parameter, text_of(value), "the driver", error))
            return false;
    }
    return true;
}
