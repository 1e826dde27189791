#include "ptx/isa/special.h"

#include "ir/types.h"

#include <stdio.h>

struct special_row {
    struct special_register special;
    feature_set needs;
};

// clang-format off
#define ROW(its_name, its_suffix, its_kind, its_axis, features) \
    {{.name = (its_name), .suffix = (its_suffix), .kind = SPECIAL_##its_kind, .axis = (its_axis)}, (features)}
#define SCALAR(name, kind, axis, features) ROW(name, "", kind, axis, features)
/* A vector's fourth element is zero. */
#define VECTOR(name, kind, features) \
    ROW(name, "x", kind, 0, features), ROW(name, "y", kind, 1, features), ROW(name, "z", kind, 2, features), \
    ROW(name, "w", CONSTANT, 0, features)
// clang-format on

static const struct special_row rows[] = {
    VECTOR("%tid", THREAD_POSITION, 0),
    VECTOR("%ntid", BLOCK_EXTENT, 0),
    VECTOR("%ctaid", CTA_POSITION, 0),
    VECTOR("%nctaid", GRID_EXTENT, 0),
    SCALAR("%laneid", LANE_INDEX, 0, 0),
    SCALAR("%lanemask_eq", LANE_MASK, LANE_OWN, 0),
    SCALAR("%lanemask_lt", LANE_MASK, LANES_BELOW, 0),
    SCALAR("%lanemask_le", LANE_MASK, LANES_BELOW | LANE_OWN, 0),
    SCALAR("%lanemask_gt", LANE_MASK, LANES_ABOVE, 0),
    SCALAR("%lanemask_ge", LANE_MASK, LANES_ABOVE | LANE_OWN, 0),
    SCALAR("%warpid", WARP_SLOT, 0, 0),
    SCALAR("%nwarpid", WARP_SLOTS, 0, 0),
    SCALAR("%smid", SM_INDEX, 0, 0),
    SCALAR("%nsmid", SM_COUNT, 0, 0),
    SCALAR("%gridid", GRID_NUMBER, 0, 0),
    SCALAR("%clock", CYCLES, 0, 0),
    SCALAR("%clock_hi", CYCLES, 32, 0),
    SCALAR("%clock64", CYCLES, 0, 0),
    SCALAR("%globaltimer", NANOSECONDS, 0, 0),
    SCALAR("%globaltimer_lo", NANOSECONDS, 0, 0),
    SCALAR("%globaltimer_hi", NANOSECONDS, 32, 0),
    SCALAR("%dynamic_smem_size", DYNAMIC_SHARED_BYTES, 0, 0),
    SCALAR("%total_smem_size", USER_SHARED_BYTES, 0, 0),
    SCALAR("%aggr_smem_size", ALL_SHARED_BYTES, 0, NEEDS(clusters)),
    /* No graph is launched from the device. */
    SCALAR("%current_graph_exec", CONSTANT, 0, 0),
    /* Cooperative groups keep their scratch space here. */
    SCALAR("%reserved_smem_offset_begin", RESERVED_SHARED_START, 0, NEEDS(reserved_shared)),
    SCALAR("%reserved_smem_offset_0", RESERVED_SHARED_START, 0, NEEDS(reserved_shared)),
    SCALAR("%reserved_smem_offset_1", RESERVED_SHARED_START, 0, NEEDS(reserved_shared)),
    SCALAR("%reserved_smem_offset_end", RESERVED_SHARED_END, 0, NEEDS(reserved_shared)),
    SCALAR("%reserved_smem_offset_cap", CONSTANT, RESERVED_SHARED_BYTES, NEEDS(reserved_shared)),
    SCALAR("%envreg1", WORKSPACE, 32, 0),
    SCALAR("%envreg2", WORKSPACE, 0, 0),
    VECTOR("%clusterid", CLUSTER_POSITION, NEEDS(clusters)),
    VECTOR("%nclusterid", CLUSTER_COUNT, NEEDS(clusters)),
    VECTOR("%cluster_ctaid", POSITION_IN_CLUSTER, NEEDS(clusters)),
    VECTOR("%cluster_nctaid", CLUSTER_EXTENT, NEEDS(clusters)),
    SCALAR("%cluster_ctarank", CLUSTER_RANK, 0, NEEDS(clusters)),
    SCALAR("%cluster_nctarank", CLUSTER_CTAS, 0, NEEDS(clusters)),
    SCALAR("%is_explicit_cluster", HAS_CLUSTERS, 0, NEEDS(clusters)),
};

/* The ISA gives the performance counters and the driver's other registers no values. */
static bool reads_as_zero(struct text name)
{
    static const struct {
        const char *start, *end;
        unsigned count;
    } families[] = {{"%pm", "", 8}, {"%pm", "_64", 8}, {"%envreg", "", 32}};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        /* Every register's name comes here, so most must be turned away cheaply. */
        if (name.length < 3 || name.start[1] != families[i].start[1])
            continue;
        for (unsigned number = 0; number < families[i].count; number++) {
            char member[32];
            snprintf(member, sizeof member, "%s%u%s", families[i].start, number, families[i].end);
            if (text_is(name, member))
                return true;
        }
    }
    return false;
}

const struct special_register *special_register_named(struct text name, struct text suffix)
{
    static const struct special_row zero = SCALAR("a register with no value", CONSTANT, 0, 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (text_is(name, rows[i].special.name) && text_is(suffix, rows[i].special.suffix))
            return &rows[i].special;
    return !suffix.length && reads_as_zero(name) ? &zero.special : NULL;
}

feature_set special_register_needs(const struct special_register *special)
{
    return CONTAINER_OF(special, struct special_row, special)->needs;
}
