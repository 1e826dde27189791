#include "device/engine/occupancy.h"

/* How many warps an SM's register files hold, if each takes `warp_registers`. */
static uint64_t warps_with_registers(const struct sm_config *sm, uint64_t warp_registers)
{
    return sm->registers / sm->sub_cores / warp_registers * sm->sub_cores;
}

uint32_t max_cta_threads(const struct sm_config *sm)
{
    uint64_t warps = MIN(sm->max_warps, warps_with_registers(sm, sm->register_granule));
    return (uint32_t)MIN(MAX_CTA_THREADS, warps * WARP_SIZE);
}

uint32_t max_cta_shared_bytes(const struct sm_config *sm)
{
    uint64_t usable = hardware_max_carve_out(sm) / sm->shared.granule_bytes * sm->shared.granule_bytes;
    return (uint32_t)(usable - MIN(usable, sm->shared.reserved_bytes));
}

/* The registers that a warp takes for that many in each thread. */
static uint64_t warp_registers_for(const struct sm_config *sm, uint64_t thread_registers)
{
    return round_up(MAX(thread_registers * WARP_SIZE, 1), sm->register_granule);
}

uint32_t max_kernel_threads(const struct sm_config *sm, const struct kernel *kernel)
{
    enum { MOST_CTA_REGISTERS = 65536 };
    uint32_t threads = MIN(max_cta_threads(sm), kernel->function->max_threads ?: UINT32_MAX);
    if (!kernel->has_exact_registers)
        return threads;
    /* A CTA's warps are spread evenly over the sub-cores, each with a file of its own. */
    uint64_t sub_core_registers = MIN(sm->registers, MOST_CTA_REGISTERS) / sm->sub_cores;
    uint64_t warps = sub_core_registers / warp_registers_for(sm, kernel->registers) * sm->sub_cores;
    return (uint32_t)MIN(threads, warps * WARP_SIZE);
}

/* The registers that each of a CTA's `warps` takes. A count that is only an estimate never makes a launch fail: it
 * shrinks until the CTAs that must fit do. */
static uint64_t registers_per_warp(const struct sm_config *sm, const struct kernel *kernel, uint64_t warps)
{
    if (kernel->has_exact_registers)
        return warp_registers_for(sm, kernel->registers);
    uint64_t must_fit = MIN(warps * MAX(kernel->function->min_ctas, 1), sm->max_warps);
    uint64_t available = sm->registers / sm->sub_cores / ceil_div(must_fit, sm->sub_cores);
    uint64_t granules =
        MIN(ceil_div((uint64_t)kernel->registers * WARP_SIZE, sm->register_granule), available / sm->register_granule);
    return MAX(granules, 1) * sm->register_granule;
}

/* The smallest of the SM's carve-outs that holds `bytes`, or else its largest. */
static uint64_t least_carve_out(const struct sm_config *sm, uint64_t bytes)
{
    const struct size_list *choices = &sm->shared.carve_outs;
    for (size_t i = 0; i < choices->count; i++)
        if (choices->bytes[i] >= bytes && choices->bytes[i] <= sm->l1.size_bytes)
            return choices->bytes[i];
    return hardware_max_carve_out(sm);
}

/* The shared memory that a CTA takes, with what the system reserves. An SM too small for the system's share can still
 * run kernels that use none of their own. */
static uint64_t shared_taken(const struct sm_config *sm, uint64_t own_bytes)
{
    return own_bytes || max_cta_shared_bytes(sm)
               ? round_up(own_bytes + sm->shared.reserved_bytes, sm->shared.granule_bytes)
               : 0;
}

struct occupancy_limits occupancy_limits_of(const struct sm_config *sm, uint64_t threads, uint64_t thread_registers,
                                            uint64_t shared_bytes)
{
    uint64_t warps = ceil_div(threads, WARP_SIZE), shared = shared_taken(sm, shared_bytes);
    uint64_t registers = warp_registers_for(sm, thread_registers);
    return (struct occupancy_limits){.warps = (uint32_t)(sm->max_warps / warps),
                                     .ctas = (uint32_t)sm->max_ctas,
                                     .registers = (uint32_t)(warps_with_registers(sm, registers) / warps),
                                     .shared = shared ? (uint32_t)(hardware_max_carve_out(sm) / shared) : UINT32_MAX};
}

/* The largest carve-out that leaves some L1 and holds `bytes`, or else `otherwise`. */
static uint64_t largest_carve_out_with_l1(const struct sm_config *sm, uint64_t bytes, uint64_t otherwise)
{
    const struct size_list *choices = &sm->shared.carve_outs;
    for (size_t i = choices->count; i-- > 0;)
        if (choices->bytes[i] < sm->l1.size_bytes && choices->bytes[i] >= bytes)
            return choices->bytes[i];
    return otherwise;
}

struct footprint footprint_of(const struct sm_config *sm, const struct kernel *kernel, uint64_t threads,
                              uint64_t dynamic_shared_bytes, int carve_out_percent)
{
    uint32_t most_threads = kernel->has_exact_registers ? max_kernel_threads(sm, kernel) : max_cta_threads(sm);
    if (threads == 0 || threads > most_threads || dynamic_shared_bytes > max_cta_shared_bytes(sm))
        return (struct footprint){0};
    uint64_t warps = ceil_div(threads, WARP_SIZE), registers = registers_per_warp(sm, kernel, warps);
    uint64_t shared = shared_taken(sm, kernel->dynamic_shared_start + dynamic_shared_bytes);
    uint64_t resident_warps = MIN(sm->max_warps, warps_with_registers(sm, registers));
    uint64_t ctas = MIN(sm->max_ctas, resident_warps / warps);
    uint64_t wanted =
        carve_out_percent < 0 ? ctas * shared : hardware_max_carve_out(sm) * (unsigned)carve_out_percent / 100;
    uint64_t carve_out = least_carve_out(sm, MAX(wanted, shared));
    /* A kernel with no shared memory of its own does not give up the whole L1 for what the system reserves. */
    bool has_own_shared = kernel->dynamic_shared_start + dynamic_shared_bytes > 0;
    if (!has_own_shared && carve_out_percent < 0 && carve_out == sm->l1.size_bytes)
        carve_out = largest_carve_out_with_l1(sm, shared, carve_out);
    return (struct footprint){.warps = (uint32_t)warps,
                              .warp_registers = (uint32_t)registers,
                              .shared_bytes = (uint32_t)shared,
                              .carve_out_bytes = (uint32_t)carve_out,
                              .ctas_per_sm = (uint32_t)(shared ? MIN(ctas, carve_out / shared) : ctas)};
}

uint64_t footprint_ctas_per_gpu(const struct sm_config *sm, struct footprint footprint, uint64_t cluster_ctas)
{
    return footprint.ctas_per_sm * sm->count / cluster_ctas * cluster_ctas;
}
