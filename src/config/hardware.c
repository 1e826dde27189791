/* Overrides from the command line, and the checks that involve more than one parameter. */
#include "base/geometry.h"
#include "config/plugin.h"
#include "config/rules.h"

#include <inttypes.h>

bool hardware_set(struct hardware *hardware, const char *assignment, struct error *error)
{
    hardware->layer = COMMAND_LINE_LAYER;
    if (!strchr(assignment, '='))
        return error_set(error, "--set %s: expected PATH=VALUE, such as sm.count=40", assignment);
    struct text value = text_of(assignment);
    struct text path = text_trim(text_split(&value, '='));
    const struct parameter *parameter = parameter_find(path);
    if (parameter)
        return parameter_assign(hardware, parameter, value, "--set", error);
    if (text_is(path_parent(path_parent(path)), "plugin"))
        return plugin_assign(hardware, path_leaf(path_parent(path)), path_leaf(path), value, text_of(""), "--set",
                             error);

    struct nearest_name nearest = {.typed = path};
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        nearest_name_offer(&nearest, text_of(parameter_table[i].path));
    error_write(error, "--set: there is no parameter \"%.*s\"", TEXT_ARGUMENTS(path));
    if (!nearest_name_suggest(&nearest, error))
        error_append(error, "; \"heddle config show\" lists them");
    return false;
}

bool hardware_vary(struct hardware *hardware, const char *assignment, struct error *error)
{
    if (!hardware_set(hardware, assignment, error))
        return false;
    struct text rest = text_of(assignment);
    const struct parameter *parameter = parameter_find(text_trim(text_split(&rest, '=')));
    if (parameter)
        hardware->origins[parameter - parameter_table].is_varied = true;
    return true;
}

void hardware_blame(const struct hardware *hardware, const char *paths, struct error *error, const char *format, ...)
{
    const struct origin *latest = &hardware->origins[0];
    unsigned latest_rank = 0;
    for (struct text rest = text_of(paths); rest.length;) {
        const struct origin *origin = &hardware->origins[parameter_find(text_split(&rest, ' ')) - parameter_table];
        if (origin->rank > latest_rank) {
            latest = origin;
            latest_rank = origin->rank;
        }
    }
    error_write(error, "%s: ", latest->place);
    va_list arguments;
    va_start(arguments, format);
    error_append_list(error, format, arguments);
    va_end(arguments);
}

void hardware_blame_item(const struct hardware *hardware, struct item_source source, struct error *error,
                         const char *format, ...)
{
    error_write(error, "%s:%u: ", hardware->noc.lists.files[source.file].name, source.line);
    va_list arguments;
    va_start(arguments, format);
    error_append_list(error, format, arguments);
    va_end(arguments);
}

const void *hardware_policy(const struct hardware *hardware, const char *path, const void *table, struct error *error)
{
    const char *name = (const char *)hardware + parameter_find(text_of(path))->offset;
    const char *const *const *policies = table;
    struct nearest_name nearest = {.typed = text_of(name)};
    for (size_t i = 0; policies[i]; i++) {
        if (strcmp(*policies[i], name) == 0)
            return policies[i];
        nearest_name_offer(&nearest, text_of(*policies[i]));
    }
    hardware_blame(hardware, path, error, "%s=\"%s\" is not one of ", path, name);
    for (size_t i = 0; policies[i]; i++)
        error_append(error, "%s%s", i ? ", " : "", *policies[i]);
    nearest_name_suggest(&nearest, error);
    for (size_t i = 0; i < hardware->plugin_count; i++)
        if (strcmp(hardware->plugins[i].name, name) == 0)
            error_append(error, "; the plug-in of that name has no function for this");
    return NULL;
}

static const char *const internal = "internal", *const external = "external";
const char *const *const memory_locations[] = {&internal, &external, NULL};

bool hardware_has_external_memory(const struct hardware *hardware)
{
    return strcmp(hardware->dram.location, external) == 0;
}

uint64_t hardware_max_carve_out(const struct sm_config *sm)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < sm->shared.carve_outs.count; i++)
        if (sm->shared.carve_outs.bytes[i] <= sm->l1.size_bytes)
            largest = sm->shared.carve_outs.bytes[i];
    return largest;
}

bool hardware_check(const struct hardware *hardware, struct error *error)
{
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        if (!hardware->origins[i].rank) {
            hardware_blame(hardware, "name", error,
                           "%s is not given; add it, or start from a GPU with extends=\"a100\"",
                           parameter_table[i].path);
            return false;
        }

    const struct sm_config *sm = &hardware->sm;
    const struct l2_config *l2 = &hardware->l2;
    const struct dram_config *dram = &hardware->dram;
    const struct {
        bool holds;
        const char *paths, *reason;
    } rules[] = {
        {sm->max_warps >= sm->sub_cores, "sm.max-warps sm.sub-cores", "every sub-core needs room for a warp"},
        {sm->max_warps <= 64 * sm->sub_cores, "sm.max-warps sm.sub-cores", "a sub-core holds at most 64 warps"},
        {sm->registers / sm->sub_cores >= sm->register_granule, "sm.registers sm.sub-cores sm.register-granule",
         "a sub-core has too few registers for one warp"},
        {l2->size_bytes >= l2->slices * l2->ways * LINE_BYTES, "l2.size l2.slices l2.ways",
         "every way of every slice needs a line of 128 bytes"},
        {dram->row_bytes % LINE_BYTES == 0, "dram.row", "a row holds whole lines of 128 bytes"},
        {dram->interleave_bytes % LINE_BYTES == 0, "dram.interleave", "a channel holds whole lines of 128 bytes"},
        {dram->base % LINE_BYTES == 0, "dram.base", "memory starts at a whole line of 128 bytes"},
        {dram->size_bytes - 1 <= UINT64_MAX - dram->base, "dram.base dram.size", "memory runs past the last address"},
        {is_power_of_two(dram->burst_bytes), "dram.burst", "a burst is one, two or four sectors of 32 bytes"},
        {!dram->timing.refi ||
             dram->timing.refi >= 2 * (dram->timing.rfc + dram->timing.rp + dram->timing.ras + dram->timing.wr),
         "dram.timing.refi dram.timing.rfc dram.timing.rp dram.timing.ras dram.timing.wr",
         "refresh would leave too little time to use a row"},
        {dram->timing.ras >= dram->timing.rcd, "dram.timing.ras dram.timing.rcd",
         "a row would close before it could be read"},
        {hardware->noc.router.input_speedup <= hardware->noc.router.vcs, "noc.router.input-speedup noc.router.vcs",
         "every switch input needs a virtual channel to feed it"},
        {!hardware->noc.router.speculates ||
             hardware->noc.router.vc_alloc_cycles <= hardware->noc.router.sw_alloc_cycles,
         "noc.router.speculative noc.router.vc-alloc-delay noc.router.sw-alloc-delay",
         "a flit cannot win the switch before its channel is known"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].holds)
            continue;
        hardware_blame(hardware, rules[i].paths, error, "%s:", rules[i].reason);
        parameters_describe(hardware, rules[i].paths, error);
        return false;
    }
    return hardware_policy(hardware, "dram.location", memory_locations, error) &&
           hardware_check_effects(hardware, error);
}

const char *hardware_nearest_bundled(uint64_t capability)
{
    static const struct {
        uint64_t least_capability;
        const char *gpu;
    } bases[] = {{120, "a6000"}, {90, "h100"}, {86, "a6000"}, {80, "a100"}, {70, "v100"}};
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        if (capability >= bases[i].least_capability)
            return bases[i].gpu;
    return NULL;
}
