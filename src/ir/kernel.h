/* A kernel, compiled: its operations, with those of every function that it can call. It is read-only once made, and
 * must not outlive its module. */
#pragma once

#include "ir/module.h"
#include "ir/op.h"

enum simd_level { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512, SIMD_LEVELS };

struct compile_target {
    unsigned compute_capability;
    enum simd_level simd;
    uint32_t sm_registers;
    uint32_t free_registers;             /* what each thread can have in a full SM */
    const struct hardware *with_plugins; /* or null */
    bool keeps_accesses;                 /* each as it was written, and in its place */
};

struct compile_target compile_target_for(const struct hardware *hardware, enum simd_level simd);

enum { INSTRUCTION_BYTES = 16 };

struct kernel {
    struct arena arena;
    const struct function *function;
    LIST(struct op) ops;
    LIST(struct routine *) routines;   /* the kernel's own is the first */
    const struct routine **routine_of; /* by function index, if it calls through registers */
    const struct module *module;
    uint32_t *constants; /* slots, as registers are */
    uint32_t static_shared_bytes;
    uint32_t dynamic_shared_start;
    uint32_t frame_align;
    uint32_t most_frame_slots; /* of any routine */
    uint64_t all_frames_bytes; /* a thread's stacks, with every routine on them once */
    enum simd_level simd;
    uint32_t registers;         /* that a thread needs on hardware: its cubin's count, or an estimate */
    bool has_exact_registers;   /* the count is its cubin's, so it limits launches */
    uint32_t machine_bytes;     /* of its code there */
    bool may_wait_for_others;   /* it has what a wait for another CTA needs: a fence, or a global poll or atomic */
    bool uses_reserved_shared;  /* the system's part, which then follows the kernel's own */
    bool has_stack;             /* so its frames have the linkage slots */
    struct kernel_notes *notes; /* for the checker (ir/notes.h); null unless it keeps its accesses */
    struct translation *translations; /* the JIT's list, which is all that changes */
};

/* The module's variables must have their addresses. Returns null on failure. */
struct kernel *kernel_compile(const struct module *module, const struct function *function,
                              struct compile_target target, struct error *error);
void kernel_free(struct kernel *kernel);

/* The widest vector code that this host runs, or the one that HEDDLE_SIMD names. */
bool simd_level_choose(enum simd_level *level, struct error *error);
enum simd_level simd_level_widest(void);
