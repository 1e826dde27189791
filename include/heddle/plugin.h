/* Plug-ins: shared objects that a hardware file names. Each defines `heddle_plugin`, with only the members that it
 * needs, and links with nothing. Heddle's guides/plugins.md has the tutorials.
 *
 * Later releases only add members at the ends of these structures, so a plug-in that is built today goes on working. */
#ifndef HEDDLE_PLUGIN_H
#define HEDDLE_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { HEDDLE_PLUGIN_VERSION = 1 };

/* A number that a hardware file or --set can give the plug-in. A list of them ends with an entry that has no name. */
struct heddle_parameter {
    const char *name;
    double default_value;
};

/* A count that appears in the results as plugin.PLUGIN.NAME. A list of them ends with an entry that has no name. */
struct heddle_statistic {
    const char *name, *description;
};

/* The first argument of each of the plug-in's functions. It has the values of the plug-in's parameters and statistics,
 * in the order of their lists. */
struct heddle_self {
    const double *parameters;
    uint64_t *statistics;
};

/* Adds to the statistic at an index of the list. The sum is atomic, since an instruction may run on several host
 * threads at once. */
static inline void heddle_count(const struct heddle_self *self, unsigned statistic, uint64_t amount)
{
    __atomic_fetch_add(&self->statistics[statistic], amount, __ATOMIC_RELAXED);
}

/* The warps among which one warp scheduler chooses, by their slot in it. */
struct heddle_warps {
    uint64_t ready;       /* a bit for each warp that can issue in this cycle; never 0 */
    const uint64_t *ages; /* lower for a warp that came to the SM earlier */
    uint64_t cycle;
    void *state; /* this scheduler's own, at first zeros */
};

/* One set of a cache. */
struct heddle_set {
    unsigned ways;
    const uint64_t *lines; /* each way's physical address */
    uint8_t *states;       /* each way's own byte, at first 0 */
};

/* A request that waits in a memory controller. */
struct heddle_dram_request {
    uint64_t arrival; /* lower for an older request */
    unsigned bank;
    bool row_is_open, is_write;
};

/* A packet at a router of a mesh or a torus. Routers are numbered with dimension 0 varying fastest. Link 2d leads up
 * dimension d, and link 2d + 1 down it. */
struct heddle_packet {
    unsigned router; /* where it is */
    unsigned goal;   /* the router at which it leaves the network, which is never this one */
    int came_by;     /* the link of this router's that it came in on, or -1 at its first router */
    unsigned vc;     /* the virtual channel that it came by */
    uint32_t random; /* the same at every router on its way */
    unsigned radix, dimensions;
    unsigned vcs; /* how many virtual channels a port has */
    bool wraps;   /* the network is a torus or a ring */
};

/* The arithmetic units of an SM. */
enum heddle_unit { HEDDLE_UNIT_INT, HEDDLE_UNIT_FP32, HEDDLE_UNIT_FP64, HEDDLE_UNIT_SFU, HEDDLE_UNIT_TENSOR };

/* An instruction that the plug-in adds to PTX. A list of them ends with an entry that has no name. */
struct heddle_instruction {
    const char *name; /* with its type last, as in "absdiff.u32". All its operands have that type. */
    unsigned inputs;  /* 1 to 4 */
    enum heddle_unit unit;
    unsigned steps; /* it takes as long as this many of the unit's instructions in a chain; 1 to 255 */
    /* Gives one thread's result, which must follow from its inputs alone. Values are in the low bits. */
    uint64_t (*compute)(const struct heddle_self *self, const uint64_t *inputs);
};

/* A warp's access to memory. Each mask has the lanes whose addresses are in that space. */
struct heddle_access {
    bool reads, writes;
    unsigned bytes; /* for each lane */
    uint32_t global_lanes, shared_lanes, local_lanes;
    uint64_t addresses[32];
};

/* An instruction that a warp is about to perform. */
struct heddle_step {
    uint64_t cycle; /* of the SM clock; nominal unless timed */
    bool is_timed;
    uint64_t launch;    /* counted from 1 */
    const char *kernel; /* as in the PTX */
    uint64_t cta;       /* counted through its grid, x first */
    unsigned sm;
    unsigned warp;      /* counted within its CTA */
    uint32_t lanes;     /* that its guard lets perform it */
    const char *opcode; /* such as "ld.global.f32" */
    const char *ptx_file;
    const char *source_file; /* null without -lineinfo */
    unsigned ptx_line, source_line;
    unsigned access_count;
    const struct heddle_access *const *accesses;
};

/* What a plug-in offers. Any member but `version` may be left out. */
struct heddle_plugin {
    unsigned version; /* HEDDLE_PLUGIN_VERSION */
    const struct heddle_parameter *parameters;
    const struct heddle_statistic *statistics;

    /* For sm.scheduler: gives the slot of the ready warp that is to issue. It is called in each cycle in which one can.
     */
    unsigned (*pick_warp)(const struct heddle_self *self, const struct heddle_warps *warps);
    size_t scheduler_state_bytes; /* the size of `heddle_warps.state` */

    /* For sm.l1.replacement and l2.replacement: is told of each hit on a way, and of each fill of one. */
    void (*touch_way)(const struct heddle_self *self, const struct heddle_set *set, unsigned way, bool is_hit);
    /* Goes with `touch_way`: gives the way to evict, when a set is full. */
    unsigned (*choose_victim)(const struct heddle_self *self, const struct heddle_set *set);

    /* For dram.scheduler: says whether `a` is to be served before `b`. It orders the requests of a bank, and then the
     * banks whose next command could issue. */
    bool (*goes_before)(const struct heddle_self *self, const struct heddle_dram_request *a,
                        const struct heddle_dram_request *b);

    /* For noc.routing: gives the link to leave by, and may narrow the mask of virtual channels. The routes must not be
     * able to deadlock. */
    unsigned (*route)(const struct heddle_self *self, const struct heddle_packet *packet, uint32_t *allowed_vcs);

    /* The instructions that it adds to PTX. */
    const struct heddle_instruction *instructions;

    /* Is shown each step of each warp, always on one host thread. The step lasts only for the call. */
    void (*observe)(const struct heddle_self *self, const struct heddle_step *step);
};

/* The one symbol that Heddle looks for in a plug-in. */
__attribute__((visibility("default"))) extern const struct heddle_plugin heddle_plugin;

#ifdef __cplusplus
}
#endif

#endif
