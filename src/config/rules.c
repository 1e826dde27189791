#include "config/rules.h"

#include "base/geometry.h"
#include "protocol/command.h"

/* A way in which some parameters can be of no use. */
struct rule {
    bool applies;
    const char *paths;  /* the parameters that then have no effect */
    const char *causes; /* the parameters that make it so */
    const char *reason;
    bool covers_inherited_value; /* it is a mistake even to repeat the value of the layer below */
};

static const struct origin *origin_of(const struct hardware *hardware, const struct parameter *parameter)
{
    return &hardware->origins[parameter - parameter_table];
}

bool parameter_is_among(const struct parameter *parameter, const char *paths)
{
    for (struct text rest = text_of(paths); rest.length;) {
        struct text path = text_split(&rest, ' ');
        bool is_element = path.start[path.length - 1] == '.';
        if (is_element ? strncmp(parameter->path, path.start, path.length) == 0 : text_is(path, parameter->path))
            return true;
    }
    return false;
}

bool hardware_was_chosen_for(const struct hardware *hardware, unsigned layer, const char *paths)
{
    for (struct text rest = text_of(paths); rest.length;) {
        const struct origin *origin = origin_of(hardware, parameter_find(text_split(&rest, ' ')));
        if (origin->layer > layer || origin->is_varied)
            return false;
    }
    return layer != BASE_LAYER;
}

static bool differs_from_inherited(const struct hardware *hardware, const struct parameter *parameter)
{
    char value[VALUE_BYTES];
    parameter_format(hardware, parameter, value);
    return strncmp(value, origin_of(hardware, parameter)->inherited, NAME_BYTES - 1) != 0;
}

bool hardware_is_overridden(const struct hardware *hardware, const struct parameter *parameter)
{
    return origin_of(hardware, parameter)->layer == COMMAND_LINE_LAYER && differs_from_inherited(hardware, parameter);
}

/* Whether one of the rules says that the parameter has no effect. If so, writes why. */
static bool apply_rules(const struct rule *rules, size_t count, const struct hardware *hardware,
                        const struct parameter *parameter, struct error *why)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        if (!rule->applies || !parameter_is_among(parameter, rule->paths))
            continue;
        if (!hardware_was_chosen_for(hardware, origin_of(hardware, parameter)->layer, rule->causes))
            continue;
        if (!rule->covers_inherited_value && !differs_from_inherited(hardware, parameter))
            continue;
        char value[VALUE_BYTES];
        parameter_format(hardware, parameter, value);
        error_write(why, "%s=\"%s\" cannot take effect", parameter->path, value);
        if (rule->causes[0]) {
            error_append(why, " with");
            parameters_describe(hardware, rule->causes, why);
        }
        error_append(why, ": %s", rule->reason);
        return true;
    }
    return false;
}

/* One file may serve both a SystemC platform and the command, so only the command line can be mistaken here. */
static bool host_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why)
{
    const struct rule rule = {!hardware->may_have_bus && origin_of(hardware, parameter)->layer == COMMAND_LINE_LAYER,
                              "host.register-latency host.dma-burst", "", "only a SystemC platform has a bus"};
    return apply_rules(&rule, 1, hardware, parameter, why);
}

static bool sm_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why)
{
    static const char odd_lanes[] = "a warp takes whole cycles, so give 1, 2, 4, 8, 16 or 32";
    static const char always_hits[] = "that stands for one that always hits";
    const struct sm_config *sm = &hardware->sm;
    const struct size_list *carve_outs = &sm->shared.carve_outs;
    bool has_no_l1 = !sm->l1.size_bytes || carve_outs->bytes[0] == sm->l1.size_bytes;
    const struct rule rules[] = {
        {WARP_SIZE % sm->units[UNIT_INT].lanes, "sm.int.lanes", "", odd_lanes},
        {WARP_SIZE % sm->units[UNIT_FP32].lanes, "sm.fp32.lanes", "", odd_lanes},
        {WARP_SIZE % sm->units[UNIT_FP64].lanes, "sm.fp64.lanes", "", odd_lanes},
        {WARP_SIZE % sm->units[UNIT_SFU].lanes, "sm.sfu.lanes", "", odd_lanes},
        {WARP_SIZE % sm->units[UNIT_TENSOR].lanes, "sm.tensor.lanes", "", odd_lanes},
        {WARP_SIZE % sm->lsu.lanes, "sm.lsu.lanes", "", odd_lanes},
        {hardware->compute_capability < FIRST_CLUSTER_CAPABILITY, "sm.shared.remote-latency", "compute-capability",
         "a GPU before 9.0 has no clusters"},
        {!sm->register_banks && sm->bank_imbalance != RATIO_ONE, "sm.bank-imbalance", "sm.register-banks",
         "the banks then set no limit"},
        {sm->instruction_cache.size_bytes % LINE_BYTES, "sm.instruction-cache.size", "",
         "give whole lines of 128 bytes"},
        {!sm->instruction_cache.size_bytes && sm->instruction_cache.miss_cycles, "sm.instruction-cache.miss-latency",
         "sm.instruction-cache.size", always_hits},
        {!sm->instruction_cache.size_bytes && sm->instruction_cache.prefetch_lines, "sm.instruction-cache.prefetch",
         "sm.instruction-cache.size", always_hits},
        {sm->constant_cache.size_bytes % CONSTANT_LINE_BYTES, "sm.constant-cache.size", "",
         "give whole lines of 64 bytes"},
        {!sm->constant_cache.size_bytes && sm->constant_cache.miss_cycles, "sm.constant-cache.miss-latency",
         "sm.constant-cache.size", always_hits},
        {!sm->tlb.entries && sm->tlb.miss_cycles, "sm.tlb.miss-latency", "sm.tlb.entries", always_hits},
        {carve_outs->bytes[carve_outs->count - 1] > sm->l1.size_bytes, "sm.shared.carve-outs", "sm.l1.size",
         "shared memory is a part of that size"},
        {sm->l1.size_bytes % LINE_BYTES, "sm.l1.size", "", "give whole lines of 128 bytes"},
        {has_no_l1, "sm.l1.ways sm.l1.replacement sm.l1.write-allocate", "sm.l1.size sm.shared.carve-outs",
         "shared memory leaves no L1"},
        {sm->l1.ways == 1, "sm.l1.replacement", "sm.l1.ways", "a set has only one line to evict"},
    };
    return apply_rules(rules, COUNT_OF(rules), hardware, parameter, why);
}

static bool network_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why)
{
    const struct noc_config *noc = &hardware->noc;
    bool is_crossbar = strcmp(noc->topology, "crossbar") == 0;
    bool is_graph = strcmp(noc->topology, "graph") == 0;
    bool is_ring = strcmp(noc->topology, "ring") == 0;
    bool has_stages = strcmp(noc->topology, "butterfly") == 0 || strcmp(noc->topology, "fat-tree") == 0;
    bool is_concentrated = strcmp(noc->topology, "concentrated-mesh") == 0;
    bool is_ideal = strcmp(noc->router.kind, "ideal") == 0;
    /* Even ideal routers need enough virtual channels for a routing that tells packets apart by them. */
    bool routes_by_vc = is_ring || strcmp(noc->topology, "torus") == 0 || strcmp(noc->routing, "dimension-order") != 0;
    /* With no SMs and slices to hold, a crossbar and a graph get their endpoints as a mesh does. */
    bool holds_gpu = !hardware->is_network_alone;
    bool sizes_itself = is_graph || (is_crossbar && holds_gpu);
    static const char no_grid[] = "its size comes from its endpoints or its channels; did you mean a mesh?";
    static const char endless[] = "such a router has endless buffers, and no allocation";
    const struct rule rules[] = {
        {sizes_itself && noc->radix, "noc.radix", "noc.topology", no_grid},
        {sizes_itself && noc->dimensions > 1, "noc.dimensions", "noc.topology", no_grid},
        {sizes_itself && holds_gpu && noc->concentration > 1, "noc.concentration", "noc.topology", no_grid},
        {is_ring && noc->dimensions > 1, "noc.dimensions", "noc.topology", "a ring has one; did you mean a torus?"},
        {has_stages && noc->concentration > 1, "noc.concentration", "noc.topology",
         "its routers have noc.radix endpoints each"},
        {is_concentrated && noc->concentration == 1, "noc.concentration", "noc.topology",
         "that is a plain mesh, so give noc.topology=\"mesh\"", .covers_inherited_value = true},
        {is_crossbar && strcmp(noc->routing, "dimension-order") != 0, "noc.routing", "noc.topology",
         "one router has no choice of ways"},
        {is_ideal,
         "noc.router.vc-depth noc.router.allocator noc.router.input-speedup noc.router.output-speedup "
         "noc.router.credit-delay",
         "noc.router.kind", endless},
        {is_ideal && !routes_by_vc, "noc.router.vcs", "noc.router.kind noc.topology noc.routing", endless},
        {noc->router.speculates && !noc->router.vc_alloc_cycles, "noc.router.speculative", "noc.router.vc-alloc-delay",
         "there is no time to save"},
    };
    return apply_rules(rules, COUNT_OF(rules), hardware, parameter, why);
}

static bool l2_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why)
{
    static const char odd_width[] = "a line takes one or more whole cycles, so give a power of two up to 128 B";
    const struct l2_config *l2 = &hardware->l2;
    const struct rule rules[] = {
        {LINE_BYTES % l2->width_bytes, "l2.width", "", odd_width},
        {l2->write_width_bytes && LINE_BYTES % l2->write_width_bytes, "l2.write-width", "", odd_width},
        {l2->partitions > l2->slices, "l2.partitions", "l2.slices", "every partition needs a slice",
         .covers_inherited_value = true},
        {l2_partitions(l2) == 1 && l2->crossing_cycles, "l2.crossing-latency", "l2.partitions l2.slices",
         "there is no other partition"},
        {l2->ways == 1, "l2.replacement", "l2.ways", "a set has only one line to evict"},
        {l2->keeps_copies && hardware_has_external_memory(hardware), "l2.keeps-copies", "dram.location",
         "copies then go round the L2"},
    };
    return apply_rules(rules, COUNT_OF(rules), hardware, parameter, why);
}

static bool dram_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why)
{
    static const char odd_width[] = "a burst takes one or more whole cycles, so the width must divide it; for more "
                                    "bandwidth, raise dram.clock or dram.channels";
    const struct dram_config *dram = &hardware->dram;
    bool is_external = hardware_has_external_memory(hardware);
    const struct rule rules[] = {
        {dram->size_bytes % (2 * MIB), "dram.size", "", "give whole pages of 2 MiB"},
        {!is_external && dram->base, "dram.base", "dram.location", "only external memory has a place on a bus"},
        {is_external,
         "dram.banks dram.bank-groups dram.burst dram.row-bus dram.refresh-by-bank dram.row dram.write-batch "
         "dram.write-tail dram.latency dram.scheduler dram.row-energy dram.timing.",
         "dram.location", "the platform's memory has its own banks and timings"},
        {is_external && LINE_BYTES % dram->width_bytes, "dram.width", "",
         "a line takes one or more whole cycles, so give a power of two up to 128 B"},
        {!is_external && dram->burst_bytes % dram->width_bytes, "dram.width", "dram.burst", odd_width},
        {dram->bank_groups > dram->banks, "dram.bank-groups", "dram.banks", "every group needs a bank"},
        {dram->queue == 1 && !dram->write_batch, "dram.scheduler", "dram.queue dram.write-batch",
         "there is only one request to choose"},
        {dram->channels == 1 && strcmp(dram->mapping, "linear") == 0, "dram.interleave", "dram.channels dram.mapping",
         "all bytes go to the one channel"},
        {!dram->write_batch && dram->write_tail, "dram.write-tail", "dram.write-batch", "there are no batches"},
        {!dram->timing.refi && dram->timing.rfc, "dram.timing.rfc", "dram.timing.refi", "there is no refresh"},
        {!dram->timing.refi && dram->refreshes_by_bank, "dram.refresh-by-bank", "dram.timing.refi",
         "there is no refresh"},
    };
    return apply_rules(rules, COUNT_OF(rules), hardware, parameter, why);
}

bool hardware_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why)
{
    if (origin_of(hardware, parameter)->layer == BASE_LAYER)
        return false;
    return host_ignores(hardware, parameter, why) || sm_ignores(hardware, parameter, why) ||
           network_ignores(hardware, parameter, why) || l2_ignores(hardware, parameter, why) ||
           dram_ignores(hardware, parameter, why);
}

bool hardware_check_effects(const struct hardware *hardware, struct error *error)
{
    for (const struct parameter *parameter = parameter_table; parameter < parameter_table + PARAMETER_COUNT;
         parameter++) {
        struct error why;
        if (hardware_ignores(hardware, parameter, &why)) {
            hardware_blame(hardware, parameter->path, error, "%s", why.message);
            return false;
        }
    }
    return true;
}

void hardware_flatten(struct hardware *hardware)
{
    hardware->layer = BASE_LAYER;
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        hardware->origins[i].layer = BASE_LAYER;
    for (size_t i = 0; i < hardware->noc.lists.file_count; i++)
        hardware->noc.lists.files[i].layer = BASE_LAYER;
    for (size_t i = 0; i < hardware->plugin_count; i++)
        hardware->plugins[i].layer = BASE_LAYER;
}
