/* GPGPU-Sim's shader cores, as SMs. */
#include "base/geometry.h"
#include "config/import/importer.h"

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

/* One kind of arithmetic unit. GPGPU-Sim has options for how many there are, for their latency, and for the interval
 * between two instructions. The last two may be lists, with a figure for each of add, max, mul, mad, div and shuffle,
 * where Heddle has one figure for the unit. */
struct unit {
    const char *element; /* of Heddle's parameters */
    const char *count_option, *default_count;
    const char *suffix; /* of the options for latency and interval */
    const char *default_latency, *default_interval;
    size_t entry;                      /* the figure of the lists that Heddle takes */
    const char *operation;             /* the one that that figure is for; null if the options are not lists */
    const char *fallback_count_option; /* for the unit that does this work if there is none of this kind */
};

static const struct unit units[] = {
    {.element = "sm.fp32",
     .count_option = "-gpgpu_num_sp_units",
     .default_count = "1",
     .suffix = "fp",
     .default_latency = "1,1,1,1,30",
     .default_interval = "1,1,1,1,5",
     .entry = 3,
     .operation = "mad"},
    {.element = "sm.sfu",
     .count_option = "-gpgpu_num_sfu_units",
     .default_count = "1",
     .suffix = "sfu",
     .default_latency = "8",
     .default_interval = "8"},
    {.element = "sm.int",
     .count_option = "-gpgpu_num_int_units",
     .default_count = "0",
     .suffix = "int",
     .default_latency = "1,1,19,25,145,32",
     .default_interval = "1,1,4,4,32,4",
     .entry = 0,
     .operation = "add",
     .fallback_count_option = "-gpgpu_num_sp_units"},
    {.element = "sm.fp64",
     .count_option = "-gpgpu_num_dp_units",
     .default_count = "0",
     .suffix = "dp",
     .default_latency = "8,8,8,8,335",
     .default_interval = "8,8,8,8,130",
     .entry = 3,
     .operation = "mad",
     .fallback_count_option = "-gpgpu_num_sfu_units"},
};

/* Gives the unit's figure from an option for latency or interval. If the list has other figures, that is a loss. */
static uint64_t figure_of(struct importer *importer, struct option *option, const struct unit *unit)
{
    uint64_t figures[6] = {0};
    size_t count = option_numbers(importer, option, figures, unit->entry + 1, unit->operation ? COUNT_OF(figures) : 1);
    bool are_all_alike = true;
    for (size_t i = 0; i < count; i++)
        are_all_alike &= figures[i] == figures[unit->entry];
    if (!are_all_alike)
        note_loss(importer, option, "only the figure for %s is carried over", unit->operation);
    return figures[unit->entry];
}

static void import_unit(struct importer *importer, const struct unit *unit)
{
    struct option *number = option_take(importer, unit->count_option, unit->default_count);
    struct option *latency =
        option_take(importer, import_format(importer, "-ptx_opcode_latency_%s", unit->suffix), unit->default_latency);
    struct option *interval = option_take(importer, import_format(importer, "-ptx_opcode_initiation_%s", unit->suffix),
                                          unit->default_interval);
    carry_number(importer, latency, import_format(importer, "%s.latency", unit->element),
                 figure_of(importer, latency, unit));

    uint64_t count = option_number(importer, number);
    uint64_t cycles = figure_of(importer, interval, unit);
    uint64_t sub_cores = importer->hardware->sm.sub_cores;
    uint64_t lane_cycles = cycles * sub_cores;
    if (!lane_cycles)
        option_refuse(importer, interval, "intervals above 0");
    if (!count && unit->fallback_count_option) {
        count = option_number(importer, option_find(importer, unit->fallback_count_option));
        note_loss(importer, number, "%s is a unit of its own, as many as %s", unit->element,
                  unit->fallback_count_option);
    }
    /* Less than a lane for each sub-core is one unit that they share, which only FP64 can be. */
    uint64_t threads = count * WARP_SIZE;
    uint64_t sharers = 1;
    if (strcmp(unit->element, "sm.fp64") == 0) {
        sharers = threads < lane_cycles ? sub_cores : 1;
        carry_number(importer, number, "sm.fp64.sharers", sharers);
    }
    /* A warp takes whole cycles, so the lanes are a power of two. */
    uint64_t lanes = threads * sharers / lane_cycles;
    while (lanes && !is_power_of_two(lanes))
        lanes &= lanes - 1;
    if (lanes * lane_cycles != threads * sharers)
        note_loss(importer, interval, "%s.lanes is rounded down", unit->element);
    carry_number(importer, interval, import_format(importer, "%s.lanes", unit->element), lanes);
}

void import_sm(struct importer *importer)
{
    carry_directly(importer, direct, COUNT_OF(direct));
    struct option *clusters = option_take(importer, "-gpgpu_n_clusters", "10");
    struct option *cores = option_take(importer, "-gpgpu_n_cores_per_cluster", "3");
    carry_number(importer, clusters, "sm.count", option_number(importer, clusters) * option_number(importer, cores));
    if (option_number(importer, cores) > 1)
        note_loss(importer, cores, "counted in sm.count, but each SM has its own port on the network");

    struct option *pipeline = option_take(importer, "-gpgpu_shader_core_pipeline", "1024:32");
    uint64_t threads[2] = {0};
    option_numbers(importer, pipeline, threads, 2, 2);
    carry_number(importer, pipeline, "sm.max-warps", threads[0] / WARP_SIZE);
    if (threads[1] != WARP_SIZE || threads[0] % WARP_SIZE)
        note_loss(importer, pipeline, "a warp has %d threads", WARP_SIZE);

    struct option *scheduler = option_take(importer, "-gpgpu_scheduler", "gto");
    carry_name(importer, scheduler, "sm.scheduler", scheduler->value, "gto=gto lrr=lrr");

    struct option *banks = option_take(importer, "-gpgpu_num_reg_banks", "8");
    uint64_t ports = option_number(importer, option_take(importer, "-gpgpu_reg_file_port_throughput", "1"));
    uint64_t reads = option_number(importer, banks) * ports;
    uint64_t sub_cores = importer->hardware->sm.sub_cores;
    carry_number(importer, banks, "sm.register-banks", ceil_div(reads, sub_cores));
    if (reads % sub_cores)
        note_loss(importer, banks, "each sub-core's share is rounded up");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        import_unit(importer, &units[i]);

    /* GPGPU-Sim has no TLB, and reserves no shared memory. */
    carry_number(importer, clusters, "sm.tlb.entries", 0);
    carry_number(importer, clusters, "sm.shared.reserved", 0);
}
