/* GPGPU-Sim's shader cores, as SMs. */
#include "base/geometry.h"
#include "config/import/internal.h"

static const struct direct_option direct[] = {
    {"-gpgpu_num_sched_per_core", "1", "sm.sub-cores"},
    {"-gpgpu_shader_registers", "8192", "sm.registers"},
    {"-gpgpu_shader_cta", "32", "sm.max-ctas"},
    {"-gpgpu_shmem_num_banks", "16", "sm.shared.banks"},
    {"-gpgpu_smem_latency", "3", "sm.shared.latency"},
    {"-gpgpu_simd_model", "1"},
    {"-gpgpu_sub_core_model", "1"},
    {"-gpgpu_max_insn_issue_per_warp", "1"},
    {"-gpgpu_tensor_core_avail", "1"},
    {"-gpgpu_shmem_limited_broadcast", "0"},
    {"-gpgpu_shmem_warp_parts", "1"},
};

/* The lists have a figure for each of add, max, mul, mad, div and shuffle, and Heddle has one for a unit. */
static const struct unit {
    const char *element, *count, *default_count, *suffix, *default_latency, *default_interval;
    size_t entry;
    const char *operation;
    const char *host; /* the count of the unit that does this work if there is none of this kind */
} units[] = {
    {"sm.fp32", "-gpgpu_num_sp_units", "1", "fp", "1,1,1,1,30", "1,1,1,1,5", 3, "mad"},
    {"sm.sfu", "-gpgpu_num_sfu_units", "1", "sfu", "8", "8"},
    {"sm.int", "-gpgpu_num_int_units", "0", "int", "1,1,19,25,145,32", "1,1,4,4,32,4", 0, "add", "-gpgpu_num_sp_units"},
    {"sm.fp64", "-gpgpu_num_dp_units", "0", "dp", "8,8,8,8,335", "8,8,8,8,130", 3, "mad", "-gpgpu_num_sfu_units"},
};

static uint64_t figure_of(struct importer *importer, struct option *option, const struct unit *unit)
{
    uint64_t figures[6] = {0};
    size_t count = numbers_of(importer, option, figures, unit->entry + 1, unit->operation ? COUNT_OF(figures) : 1);
    while (count && figures[count - 1] == figures[unit->entry])
        count--;
    if (count)
        lose(importer, option, "only the figure for %s is carried over", unit->operation);
    return figures[unit->entry];
}

static void import_unit(struct importer *importer, const struct unit *unit)
{
    struct option *number = take(importer, unit->count, unit->default_count);
    struct option *latency =
        take(importer, import_format(importer, "-ptx_opcode_latency_%s", unit->suffix), unit->default_latency);
    struct option *interval =
        take(importer, import_format(importer, "-ptx_opcode_initiation_%s", unit->suffix), unit->default_interval);
    carry(importer, latency, import_format(importer, "%s.latency", unit->element), figure_of(importer, latency, unit));

    uint64_t count = number_of(importer, number), cycles = figure_of(importer, interval, unit);
    uint64_t sub_cores = importer->hardware->sm.sub_cores, slots = cycles * sub_cores;
    if (!slots)
        option_refuse(importer, interval, "intervals above 0");
    if (!count && unit->host) {
        count = number_of(importer, option_find(importer, unit->host));
        lose(importer, number, "%s is a unit of its own, as many as %s", unit->element, unit->host);
    }
    /* Less than a lane for each sub-core is one unit that they share, which only FP64 can be. */
    uint64_t threads = count * WARP_SIZE, sharers = 1;
    if (strcmp(unit->element, "sm.fp64") == 0) {
        sharers = threads < slots ? sub_cores : 1;
        carry(importer, number, "sm.fp64.sharers", sharers);
    }
    /* A warp takes whole cycles, so the lanes are a power of two. */
    uint64_t lanes = threads * sharers / slots;
    while (lanes && !is_power_of_two(lanes))
        lanes &= lanes - 1;
    if (lanes * slots != threads * sharers)
        lose(importer, interval, "%s.lanes is rounded down", unit->element);
    carry(importer, interval, import_format(importer, "%s.lanes", unit->element), lanes);
}

void import_sm(struct importer *importer)
{
    carry_directly(importer, direct, COUNT_OF(direct));
    struct option *clusters = take(importer, "-gpgpu_n_clusters", "10");
    struct option *cores = take(importer, "-gpgpu_n_cores_per_cluster", "3");
    carry(importer, clusters, "sm.count", number_of(importer, clusters) * number_of(importer, cores));
    if (number_of(importer, cores) > 1)
        lose(importer, cores, "counted in sm.count, but each SM has its own port on the network");

    struct option *pipeline = take(importer, "-gpgpu_shader_core_pipeline", "1024:32");
    uint64_t threads[2] = {0};
    numbers_of(importer, pipeline, threads, 2, 2);
    carry(importer, pipeline, "sm.max-warps", threads[0] / WARP_SIZE);
    if (threads[1] != WARP_SIZE || threads[0] % WARP_SIZE)
        lose(importer, pipeline, "a warp has %d threads", WARP_SIZE);

    struct option *scheduler = take(importer, "-gpgpu_scheduler", "gto");
    carry_name(importer, scheduler, "sm.scheduler", scheduler->value, "gto=gto lrr=lrr");

    struct option *banks = take(importer, "-gpgpu_num_reg_banks", "8");
    uint64_t ports = number_of(importer, take(importer, "-gpgpu_reg_file_port_throughput", "1"));
    uint64_t reads = number_of(importer, banks) * ports, sub_cores = importer->hardware->sm.sub_cores;
    carry(importer, banks, "sm.register-banks", ceil_div(reads, sub_cores));
    if (reads % sub_cores)
        lose(importer, banks, "each sub-core's share is rounded up");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        import_unit(importer, &units[i]);

    /* GPGPU-Sim has neither. */
    carry(importer, clusters, "sm.tlb.entries", 0);
    carry(importer, clusters, "sm.shared.reserved", 0);
}
