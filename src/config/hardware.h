/* A GPU as its hardware file describes it. parameters.def declares each field, with its unit, range and meaning. The
 * struct is plain data: it owns nothing and may be copied. */
#pragma once

#include "base/error.h"

enum {
    /* The newest format. xml_read.c says how it differs from the first. */
    HARDWARE_FORMAT = 2,
    /* Coalescing, and so PTX's own performance rules, are defined in these terms on every GPU since Volta. */
    SECTOR_BYTES = 32,
    LINE_BYTES = 128,
    LINE_SECTORS = LINE_BYTES / SECTOR_BYTES,
    CONSTANT_LINE_BYTES = 64,
    NAME_BYTES = 64,
    PLACE_BYTES = 200,
    MAX_EXTENDS_DEPTH = 16,
    RATIO_ONE = 100,
};

/* Hardware is built up in layers. The base is a file that extends nothing, and so has every parameter. Each file that
 * extends another is the next layer, and the command line is the last. */
enum { BASE_LAYER = 0, COMMAND_LINE_LAYER = MAX_EXTENDS_DEPTH + 1 };

#define MAX_HERTZ UINT64_C(100000000000)
#define MAX_FEMTOJOULES UINT64_C(1000000000)
#define MAX_MILLIWATTS UINT64_C(100000000)

enum {
#define PARAMETER(...) +1
    PARAMETER_COUNT = 0
#include "config/parameters.def"
#undef PARAMETER
};

enum arithmetic_unit { UNIT_INT, UNIT_FP32, UNIT_FP64, UNIT_SFU, UNIT_TENSOR, ARITHMETIC_UNITS };

struct size_list {
    uint64_t count;
    uint64_t bytes[32]; /* ascending */
};

struct sm_config {
    uint64_t count, hertz, sub_cores, max_warps, max_ctas, registers, register_granule;
    uint64_t cta_launch_cycles, branch_cycles, barrier_cycles, constant_cycles, texture_cycles;
    uint64_t warp_launch_cycles, guard_cycles, special_register_cycles, register_banks, fp64_sharers;
    uint64_t bank_imbalance; /* of RATIO_ONE */
    char scheduler[NAME_BYTES];
    struct {
        uint64_t lanes, latency_cycles;
    } units[ARITHMETIC_UNITS];
    struct {
        uint64_t lanes, queue, sub_core_queue, operand_cycles;
    } lsu;
    struct {
        uint64_t size_bytes, miss_cycles, prefetch_lines;
    } instruction_cache;
    struct {
        uint64_t size_bytes, miss_cycles;
    } constant_cache;
    struct {
        uint64_t entries, miss_cycles;
    } tlb;
    struct {
        struct size_list carve_outs;
        uint64_t reserved_bytes, granule_bytes, banks, latency_cycles, remote_cycles, try_wait_cycles;
    } shared;
    struct {
        uint64_t size_bytes, ways, latency_cycles, miss_queue, allocates_on_write;
        char replacement[NAME_BYTES];
    } l1;
};

/* Where an item of a list was written. */
struct item_source {
    uint32_t file, line; /* the first is an index into `noc_lists.files` */
};

#define NOT_LISTED UINT32_MAX

/* items.c declares these fields. */
struct listed_channel {
    struct item_source source;
    uint32_t from, to, extra_latency, is_one_way, is_broken;
    uint32_t count; /* NOT_LISTED for one */
};

struct listed_endpoint {
    struct item_source source;
    uint32_t sm, slice, router; /* one of the first two is NOT_LISTED */
};

struct noc_lists {
    size_t channel_count, endpoint_count, file_count;
    struct listed_channel channels[4096];
    struct listed_endpoint endpoints[2048];
    struct listing_file {
        char name[PLACE_BYTES];
        unsigned layer;
    } files[MAX_EXTENDS_DEPTH + 1];
};

struct noc_config {
    char topology[NAME_BYTES], routing[NAME_BYTES];
    uint64_t radix; /* 0 sizes the topology to its endpoints */
    uint64_t dimensions, concentration, flit_bytes, hertz, endpoint_queue, link_cycles;
    struct {
        char kind[NAME_BYTES], allocator[NAME_BYTES];
        uint64_t vcs, vc_depth, input_speedup, output_speedup, speculates;
        uint64_t internal_speedup; /* of RATIO_ONE */
        uint64_t routing_cycles, vc_alloc_cycles, sw_alloc_cycles, st_prepare_cycles, st_final_cycles, credit_cycles;
    } router;
    struct noc_lists lists;
};

struct l2_config {
    uint64_t size_bytes, slices, hertz, ways, width_bytes, latency_cycles, atomic_cycles, miss_queue;
    uint64_t write_width_bytes, partitions, crossing_cycles, keeps_copies;
    char replacement[NAME_BYTES], mapping[NAME_BYTES], writes[NAME_BYTES];
};

/* The partitions that the L2 has. A study that varies the slices of a GPU may leave it with fewer than it names. */
static inline uint32_t l2_partitions(const struct l2_config *l2)
{
    return (uint32_t)MIN(l2->partitions, l2->slices);
}

struct dram_config {
    uint64_t size_bytes, channels, hertz, width_bytes, banks, row_bytes, interleave_bytes, queue, latency_cycles;
    char location[NAME_BYTES], scheduler[NAME_BYTES], mapping[NAME_BYTES];
    uint64_t write_batch, write_tail, base, bank_groups, burst_bytes, has_row_bus, refreshes_by_bank;
    struct {
        uint64_t cl, cwl, rcd, rp, ras, rrd, rtp, wr, wtr, rtw, ccd_l, rrd_l, wtr_l, faw, refi, rfc;
    } timing;
};

/* Apart from the rest, since no model reads it. Energies are in femtojoules. */
struct energy_config {
    uint64_t unit_fj[ARITHMETIC_UNITS], shared_fj, l1_fj, noc_fj, l2_fj, dram_fj, dram_row_fj;
    uint64_t board_milliwatts, sm_milliwatts;
};

enum { MAX_PLUGINS = 8, MAX_PLUGIN_VALUES = 16 };

struct plugin {
    char name[NAME_BYTES], file[1024], place[PLACE_BYTES];
    struct plugin_setting {
        char name[NAME_BYTES], place[PLACE_BYTES];
        double value;
    } settings[MAX_PLUGIN_VALUES];
    size_t setting_count;
    unsigned layer; /* the last that gave it a file or a parameter */

    /* Once it is loaded. Values and statistics are in the order of its lists. */
    const struct heddle_plugin *code;
    double values[MAX_PLUGIN_VALUES];
    uint64_t statistics[MAX_PLUGIN_VALUES];
    size_t statistic_count;
    const char *misdeed; /* or null */
};

struct hardware {
    char name[NAME_BYTES];
    uint64_t compute_capability; /* 80 is 8.0 */
    uint64_t concurrent_kernels, launch_latency_ps, child_launch_latency_ps, pending_launches;
    uint64_t kernel_set_up_ps, first_set_up_ps, ctas_per_cycle;
    char cta_scheduler[NAME_BYTES];
    struct {
        uint64_t call_ps, link_bytes_per_second, copy_latency_ps, register_ps, burst_bytes;
    } host;
    struct sm_config sm;
    struct noc_config noc;
    struct l2_config l2;
    struct dram_config dram;
    struct energy_config energy;
    struct plugin plugins[MAX_PLUGINS];
    size_t plugin_count;

    /* Where each parameter got its value, for messages, and a rank that is higher for those set later. */
    struct origin {
        char place[PLACE_BYTES];
        unsigned rank;
        unsigned layer;
        bool is_varied;             /* a sweep gives it other values at its other points */
        char inherited[NAME_BYTES]; /* the start of the value that the layers below gave it */
    } origins[PARAMETER_COUNT];
    unsigned last_rank;
    unsigned layer;        /* the one that assignments go to */
    bool is_network_alone; /* only its <noc> is used, with an endpoint in every place */
    bool may_have_bus;     /* it is for a SystemC platform, or is only being shown or checked */
};

static inline uint32_t partition_of_sm(const struct hardware *hardware, uint64_t sm)
{
    return (uint32_t)(sm * l2_partitions(&hardware->l2) / hardware->sm.count);
}

/* Reads a file, or the bundled file of that name in `bundled_folder`, with all that it extends. */
bool hardware_load(struct hardware *hardware, const char *name_or_path, const char *bundled_folder,
                   struct error *error);

/* The bundled GPU that is most like those of a compute capability; null if they are older than all. */
const char *hardware_nearest_bundled(uint64_t capability);

/* Applies one PATH=VALUE. */
bool hardware_set(struct hardware *hardware, const char *assignment, struct error *error);

/* Applies one PATH=VALUE of a sweep's point. What this value leaves unused is no mistake, as other points may use it.
 */
bool hardware_vary(struct hardware *hardware, const char *assignment, struct error *error);

/* Refuses missing parameters, impossible combinations, and settings that cannot take effect (effects.h). The models
 * check the names of their policies. */
bool hardware_check(const struct hardware *hardware, struct error *error);

/* Writes an error that starts with the place where the latest of the space-separated `paths` was set. */
void hardware_blame(const struct hardware *hardware, const char *paths, struct error *error, const char *format, ...)
    PRINTF_LIKE(4);

void hardware_blame_item(const struct hardware *hardware, struct item_source source, struct error *error,
                         const char *format, ...) PRINTF_LIKE(4);

/* Finds the policy that the parameter at `path` names. `table` is a null-terminated array of pointers to structs whose
 * first member is the name. Returns null, with an error, if there is none. */
const void *hardware_policy(const struct hardware *hardware, const char *path, const void *table, struct error *error);

/* The values of dram.location, as a table of policies. */
extern const char *const *const memory_locations[];
bool hardware_has_external_memory(const struct hardware *hardware);

/* The most shared memory that an SM can have. */
uint64_t hardware_max_carve_out(const struct sm_config *sm);
