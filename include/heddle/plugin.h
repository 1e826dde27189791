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

/* Lists of these two, and of instructions, end with an entry that has no name. */
struct heddle_parameter {
    const char *name;
    double default_value;
};

struct heddle_statistic {
    const char *name, *description;
};

/* One use of a plug-in. Both arrays are in the order of its lists. */
struct heddle_self {
    const double *parameters;
    uint64_t *statistics;
};

/* An instruction may run on several threads at once. */
static inline void heddle_count(const struct heddle_self *self, unsigned statistic, uint64_t amount)
{
    __atomic_fetch_add(&self->statistics[statistic], amount, __ATOMIC_RELAXED);
}

/* The warps of one scheduler, by their slot in it. */
struct heddle_warps {
    uint64_t ready;       /* a bit for each that can issue in this cycle; never 0 */
    const uint64_t *ages; /* lower for one that came to the SM earlier */
    uint64_t cycle;
    void *state; /* this scheduler's own, at first zeros */
};

/* One set of a cache. */
struct heddle_set {
    unsigned ways;
    const uint64_t *lines; /* each way's physical address */
    uint8_t *states;       /* each way's own byte, at first 0 */
};

struct heddle_dram_request {
    uint64_t arrival; /* lower for an older one */
    unsigned bank;
    bool row_is_open, is_write;
};

/* A packet at a router of a mesh or a torus. Routers are numbered with dimension 0 varying fastest. Link 2d leads up
 * dimension d, and link 2d + 1 down it. */
struct heddle_packet {
    unsigned router, goal; /* which differ */
    int came_by;           /* the link of this router's that it came in on, or -1 at its first */
    unsigned vc;           /* that it came by */
    uint32_t random;       /* the same all the way */
    unsigned radix, dimensions, vcs;
    bool wraps;
};

enum heddle_unit { HEDDLE_UNIT_INT, HEDDLE_UNIT_FP32, HEDDLE_UNIT_FP64, HEDDLE_UNIT_SFU, HEDDLE_UNIT_TENSOR };

struct heddle_instruction {
    const char *name; /* with its type last, as in "absdiff.u32". All its operands have that type. */
    unsigned inputs;  /* 1 to 4 */
    enum heddle_unit unit;
    unsigned steps; /* it takes as long as this many of the unit's instructions in a chain; 1 to 255 */
    /* One thread's result, which must follow from its inputs alone. Values are in the low bits. */
    uint64_t (*compute)(const struct heddle_self *self, const uint64_t *inputs);
};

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
    uint64_t launch;                    /* counted from 1 */
    const char *kernel;                 /* as in the PTX */
    uint64_t cta;                       /* counted through its grid, x first */
    unsigned sm, warp;                  /* the second within its CTA */
    uint32_t lanes;                     /* that its guard lets perform it */
    const char *opcode;                 /* such as "ld.global.f32" */
    const char *ptx_file, *source_file; /* the second is null without -lineinfo */
    unsigned ptx_line, source_line;
    unsigned access_count;
    const struct heddle_access *const *accesses;
};

struct heddle_plugin {
    unsigned version; /* HEDDLE_PLUGIN_VERSION */
    const struct heddle_parameter *parameters;
    const struct heddle_statistic *statistics;

    /* For sm.scheduler: gives the slot of a ready warp. */
    unsigned (*pick_warp)(const struct heddle_self *self, const struct heddle_warps *warps);
    size_t scheduler_state_bytes;

    /* For sm.l1.replacement and l2.replacement. The first hears of each hit and fill; the second is asked when a set is
     * full. */
    void (*touch_way)(const struct heddle_self *self, const struct heddle_set *set, unsigned way, bool is_hit);
    unsigned (*choose_victim)(const struct heddle_self *self, const struct heddle_set *set);

    /* For dram.scheduler: orders the requests of a bank, and then the banks whose next command could issue. */
    bool (*goes_before)(const struct heddle_self *self, const struct heddle_dram_request *a,
                        const struct heddle_dram_request *b);

    /* For noc.routing: gives the link to leave by, and may narrow the mask of virtual channels. It must not deadlock.
     */
    unsigned (*route)(const struct heddle_self *self, const struct heddle_packet *packet, uint32_t *allowed_vcs);

    const struct heddle_instruction *instructions;

    /* Sees each step of each warp, on one thread. The step lasts only for the call. */
    void (*observe)(const struct heddle_self *self, const struct heddle_step *step);
};

__attribute__((visibility("default"))) extern const struct heddle_plugin heddle_plugin;

#ifdef __cplusplus
}
#endif

#endif
