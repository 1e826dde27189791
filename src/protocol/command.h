/* The commands through which all software reaches the device. They are plain data: handles are integers, and memory is
 * named by its address in the context, where the pages that both sides see have addresses too.
 * Drivers and checkpoints depend on these numbers and layouts, so only add to them. */
#pragma once

#include "base/error.h"
#include "base/geometry.h"
#include "protocol/status.h"

enum { MAX_PAYLOAD_BYTES = 66 * 1024, DEFAULT_STREAM = 0 };

enum command_kind {
    COMMAND_DESCRIBE,      /* gives a struct device_description */
    COMMAND_MEMORY_INFO,   /* gives free and total bytes */
    COMMAND_ALLOCATE,      /* `memory`, with any alignment in `address`, gives an address */
    COMMAND_FREE,          /* `memory`; `kind` is a mask of the kinds that may be freed */
    COMMAND_FIND_MEMORY,   /* `memory` gives the kind, start, size and flags of the allocation that holds the address */
    COMMAND_COPY,          /* `copy`; with a payload, from that */
    COMMAND_FILL,          /* `copy`, with the value in `from` */
    COMMAND_LOAD_MODULE,   /* `memory` holds the image, and the payload is its name; gives a handle. It shares the
                            * managed variables of module `handle`, if that is not 0. */
    COMMAND_FIND_KERNEL,   /* module `handle`, and a name; gives a struct kernel_description */
    COMMAND_FIND_VARIABLE, /* module `handle`, and a name; gives an address and a size */
    COMMAND_OCCUPANCY,     /* `launch` gives the CTAs that fit an SM, and the whole GPU */
    COMMAND_LAUNCH,        /* `launch`, and the parameters */
    COMMAND_CREATE_STREAM, /* `new_stream` gives a handle; `stream` is the default stream of its CUDA context */
    COMMAND_DESTROY_STREAM, /* its queued work still runs */
    COMMAND_CREATE_EVENT,   /* gives a handle */
    COMMAND_DESTROY_EVENT,  /* event `handle` */
    COMMAND_RECORD_EVENT,   /* event `handle` */
    COMMAND_AWAIT_EVENT,    /* the stream waits for event `handle` */
    COMMAND_EVENT_TIME,     /* event `handle` gives picoseconds */
    COMMAND_WAIT_CONTEXT,
    COMMAND_WAIT_STREAM,
    COMMAND_WAIT_EVENT,    /* event `handle` */
    COMMAND_LIMIT,         /* `limit` gives its value */
    COMMAND_TAKE_OUTPUT,   /* gives some of what kernels have printed, and whether it is for standard error */
    COMMAND_FREE_IN_ORDER, /* as COMMAND_FREE, once the stream's earlier work is done */
    COMMAND_RETIRE,        /* the same, once all that is queued in any stream is done */
    COMMAND_HOLD,          /* `token` blocks the stream until it is released */
    COMMAND_AWAIT_HOLD,    /* gives the token of a hold that a stream has reached; it does not make the device run */
    COMMAND_RELEASE_HOLD,  /* the one last given */
    COMMAND_END_HOLDS,     /* once none is left, the wait for one ends with STATUS_NOT_FOUND */
    COMMAND_WRITE,         /* puts the payload at `memory`, at once and outside all streams */
    COMMAND_MOVE_PAGES,    /* `copy`, of one row: from backing memory to reserved addresses, or back */
    COMMAND_UNLOAD_MODULE, /* module `handle`; it goes once all that is queued is done */
    COMMAND_NEXT_KERNEL,   /* module `handle` gives the first kernel's name from `index` on, and the index after it */
    COMMAND_LOAD_GRAPH,    /* `memory` holds a series of struct graph_node; gives a handle */
    COMMAND_UNLOAD_GRAPH,  /* graph `handle`; it lasts as long as launches and other graphs need it */
    COMMAND_LAUNCH_GRAPH,  /* `graph` picks among the graphs whose handles are the payload */
    COMMAND_NAME_RANGES,   /* the payload is names, each with its NUL; gives a handle for a launch's `ranges` */
    COMMAND_CONTROL,       /* `control` */
    COMMAND_NOTHING,       /* a graph's empty node; not a command outside a graph */
    COMMAND_SET_BACKED, /* `memory`: an allocation gets its pages if `flags` is 1, and loses them and their data if 0 */
    COMMAND_ALIAS_PAGES, /* `copy`, of one row: reserved addresses become a second view of mapped pages */
    COMMAND_DROP_ALIAS,  /* `memory`: these addresses lose their pages, which stay at their other addresses */
    COMMAND_PROTECT,     /* `memory`: mapped pages become read-only if `flags` is 1, and writable if 0 */
    COMMAND_REGISTER,    /* `memory` is the program's own, read-only if `flags` is 1; gives a serial number */
    COMMAND_UNREGISTER,  /* `memory`, at once */
    COMMAND_FIND_SERIAL, /* `memory` gives a number that no other allocation has had */
    COMMAND_RELOCATE,    /* `memory`: an unused context's shareable addresses are to start there */
    COMMAND_KINDS
};

/* The replies to COMMAND_ALLOCATE and COMMAND_FIND_VARIABLE end with the bounds of the allocation. */
enum { REPLY_ALLOCATION_START = 2, REPLY_ALLOCATION_END };

_Static_assert(COMMAND_NOTHING == 39, "the graphs in checkpoints hold this number");

enum command_flags {
    COMMAND_WAITS = 1, /* a copy or a fill replies when it is done, not when it is queued */
    COMMAND_POLLS = 2, /* a wait replies STATUS_NOT_READY instead of blocking; a kernel is found, but not compiled */
    COMMAND_ALONE = 4, /* the process has no other thread, so nothing else can act while this waits */
    COMMAND_CONTINUES = 8, /* it belongs to the same call as another command, and costs the program no further time */
    COMMAND_UNBACKED = 16, /* an allocation gets its addresses, and no pages until COMMAND_SET_BACKED */
    COMMAND_IN_ORDER = 32, /* the program may use an allocation only from this point of the stream on */
    COMMAND_ORDERS_NOTHING = 64,      /* the driver waits for reasons of its own, so the program may not count on it */
    COMMAND_EXITS = 0x100,            /* the process ends after this wait for the context */
    COMMAND_NEW_DEFAULT = 0x200,      /* the stream to create is the default stream of a further CUDA context */
    COMMAND_ONE_CUDA_CONTEXT = 0x400, /* a wait for the context covers only that of default stream `stream` */
};

enum memory_kind {
    MEMORY_DEVICE = 1,
    MEMORY_PINNED = 2,
    MEMORY_MANAGED = 4,
    MEMORY_STAGING = 8,   /* the driver's own, for copies; the program never sees it */
    MEMORY_MODULE = 16,   /* with another kind: the device's own, which a client cannot free */
    MEMORY_RESERVED = 32, /* whole pages of addresses, with nothing behind them at first */
    MEMORY_BACKING = 64,  /* whole pages, to be moved there */
};

enum { MAPPING_GRANULE = 2 << 20 };

/* The `memory.flags` of COMMAND_LOAD_MODULE. A refusal's payload says why. */
enum load_flags {
    LOAD_CHECKS = 1,     /* every function is decoded now, so that invalid PTX is refused */
    LOAD_IS_TRIAL = 2,   /* nothing stays loaded */
    LOAD_IS_PARTIAL = 4, /* it is one input of a link, so it may use what it does not define */
};

/* Where a context's addresses start: far from where Linux, and most sanitizers, put a program's own memory. */
#define USUAL_DEVICE_BASE UINT64_C(0x200000000000)

/* In CUDA's order. */
enum limit {
    LIMIT_STACK,
    LIMIT_PRINT_BUFFER,
    LIMIT_HEAP,
    LIMIT_SYNC_DEPTH,
    LIMIT_PENDING_LAUNCHES,
    LIMIT_L2_FETCH,
    LIMIT_PERSISTING_L2,
    LIMIT_COUNT
};

struct launch_command {
    struct extent grid, block;
    uint64_t dynamic_shared_bytes;
    uint32_t dynamic_shared_limit; /* what the program has opted in to */
    int32_t carve_out_percent;     /* its preference for shared memory, or -1 */
    uint32_t is_cooperative;       /* all its CTAs must fit the GPU at once, and may wait for each other */
    struct extent cluster;         /* in CTAs; zeros leave it to the kernel */
    int32_t priority;              /* if more urgent than its stream's */
};

struct copy_command {
    uint64_t to, from, row_bytes, rows, to_pitch, from_pitch;
    uint64_t further_slices, to_slice_pitch, from_slice_pitch;
    uint32_t value_bytes; /* of a fill: 2 or 4, or else it is 1 */
};

/* An event's place in the order of work and its time are set together, except by a graph. */
enum record_part { RECORD_BOTH, RECORD_ORDER, RECORD_TIME };

struct graph_command {
    enum graph_choice { GRAPH_ALWAYS, GRAPH_IF, GRAPH_WHILE, GRAPH_SWITCH } choice;
    uint64_t condition; /* the address of its 32 bits */
};

enum control_action {
    CONTROL_PROFILE,       /* whether the context's later launches count as profiled */
    CONTROL_SWITCH,        /* whether all later launches are timed */
    CONTROL_STATISTICS,    /* a dump, a reset, or one and then the other */
    CONTROL_STOP,          /* the run, with an exit status */
    CONTROL_LAUNCH_FAILED, /* a launch has been refused with this status, perhaps by the client itself */
    CONTROL_FILE_REFUSED,  /* a file of the process has a static runtime that cannot be replaced */
};

enum { STATISTICS_DUMP = 1, STATISTICS_RESET = 2 };

struct command {
    uint16_t kind, flags;
    uint32_t reply_slot; /* 0 asks for no reply; a failure then becomes the context's error */
    uint32_t payload_bytes;
    uint32_t stream, handle;
    uint32_t ranges; /* that a launch is in, or 0 */
    union {
        struct {
            uint64_t address, bytes;
            uint32_t kind, flags;
        } memory;
        uint64_t token[4];
        uint64_t index;
        struct {
            enum control_action action;
            uint64_t value;
        } control;
        enum record_part record;
        struct graph_command graph;
        struct copy_command copy;
        struct launch_command launch;
        struct {
            int32_t priority;        /* lower is more urgent */
            uint32_t is_independent; /* of the default stream */
        } new_stream;
        struct {
            uint32_t which, changes;
            uint64_t value;
        } limit;
    };
};

/* The indices of the nodes that it waits for follow it, as 32 bits each, and then the command's payload. A node's
 * command is one of those that put work in a stream, or COMMAND_NOTHING. */
struct graph_node {
    struct command command;
    uint64_t dependency_count;
};

struct reply {
    uint32_t status;
    uint32_t context_status; /* once a kernel has failed, every later call fails with it */
    uint32_t has_output;
    uint32_t payload_bytes;
    uint64_t values[4];
};

struct device_description {
    char name[64];
    uint64_t major, minor, sm_count, sm_khz, memory_khz, memory_bytes, memory_bus_bits, l2_bytes;
    uint64_t sm_threads, sm_ctas, sm_registers, sm_shared_bytes;
    uint64_t cta_threads, cta_shared_bytes, cta_shared_opt_in_bytes, cta_reserved_shared_bytes;
    uint64_t single_to_double_ratio;
};

struct parameter_place {
    uint32_t offset, bytes;
};

struct kernel_description {
    uint32_t handle;
    uint32_t max_threads;
    struct extent required_block;             /* or zeros */
    struct extent required_cluster;           /* or zeros */
    uint32_t needs_cluster, max_cluster_ctas; /* the most is 0 on a GPU with no clusters */
    uint32_t grid_counts_clusters;
    uint32_t static_shared_bytes, max_shared_bytes; /* the limit is on static and dynamic together */
    uint32_t registers, local_bytes, constant_bytes, ptx_target;
    uint32_t parameter_bytes, parameter_count;
    struct parameter_place parameters[];
};

/* The same on every GPU that Heddle models; they are part of CUDA's programming model. */
enum { MAX_BLOCK_XY = 1024, MAX_BLOCK_Z = 64, MAX_GRID_X = INT32_MAX, MAX_GRID_YZ = 65535 };
enum { PORTABLE_CLUSTER_CTAS = 8, FIRST_CLUSTER_CAPABILITY = 90 };
enum { DEFAULT_SHARED_LIMIT = 48 * 1024, CONSTANT_MEMORY_BYTES = 64 * 1024 };

/* Whether any kernel at all could have this shape. */
bool launch_shape_is_possible(struct extent grid, struct extent block);

/* The launch's own, or else its kernel's; zeros if neither has one. */
struct extent launch_cluster(const struct kernel_description *kernel, const struct launch_command *launch);

/* The launch as it runs. It differs only for a kernel whose grid counts clusters, and whose block may go unsaid. */
struct launch_command launch_in_ctas(const struct kernel_description *kernel, struct launch_command launch);

/* The device checks every launch. A client checks first, so that a valid one needs no reply. */
enum status launch_check(const struct kernel_description *kernel, const struct launch_command *launch,
                         struct error *error);

/* The dynamic shared memory that a kernel may have without opting in to more. */
uint32_t default_dynamic_shared_limit(const struct kernel_description *kernel);
