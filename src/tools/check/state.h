/* What the checker knows, shared by the files of this folder.
 *
 * Time is a count of a launch's synchronising steps. An access is stamped with the time, and a thread knows, for other
 * threads, the time up to which their accesses come before its own. */
#pragma once

#include "exec/memory/places.h"
#include "ir/notes/notes.h"
#include "tools/check/check.h"
#include "tools/check/timeline.h"

enum { MOST_CTA_WARPS = 32, WORD_BYTES = 4, WHOLE_WORD = 0xf, MOST_CALLS = 4 };

/* An access to some bytes of one word. Its parts are packed by hand, since bit-fields took twice as long. */
struct stamp {
    uint32_t cta; /* counted through the whole run, from 1 */
    uint32_t time;
    uint32_t access;
};

/* The time of an asynchronous access that no wait has covered yet. */
#define IN_FLIGHT UINT32_MAX

enum {
    THREAD_BITS = 10,
    BYTES_SHIFT = THREAD_BITS,
    STRONG_SHIFT = BYTES_SHIFT + WORD_BYTES,
    DISPLACES_SHIFT,
    OP_SHIFT
};

static inline uint32_t stamp_thread(struct stamp stamp)
{
    return stamp.access & low_bits(THREAD_BITS);
}

static inline uint32_t stamp_op(struct stamp stamp)
{
    return stamp.access >> OP_SHIFT;
}

/* A bit for each byte of the word. */
static inline uint32_t stamp_bytes(struct stamp stamp)
{
    return stamp.access >> BYTES_SHIFT & WHOLE_WORD;
}

/* The part of a stamp's `access` that gives its thread and its operation. */
static inline uint32_t stamp_maker(struct stamp stamp)
{
    return stamp_op(stamp) << OP_SHIFT | stamp_thread(stamp);
}

/* A bit for each byte of a word that lies between two offsets. Some byte must. */
static inline uint8_t bytes_of_word(uint32_t word, uint32_t start, uint32_t end)
{
    uint32_t first = word * WORD_BYTES;
    return (uint8_t)(WHOLE_WORD << (MAX(start, first) - first) &
                     WHOLE_WORD >> (first + WORD_BYTES - MIN(end, first + WORD_BYTES)));
}

/* Volatile, relaxed or atomic. */
static inline bool stamp_is_strong(struct stamp stamp)
{
    return stamp.access >> STRONG_SHIFT & 1;
}

/* Of a cell's write: whether earlier ones still count. */
static inline bool stamp_displaces(struct stamp stamp)
{
    return stamp.access >> DISPLACES_SHIFT & 1;
}

struct cell {
    struct stamp write, reads[2];
};

/* By byte, the writes that a cell's latest does not stand for: to other bytes, or plain where it is strong. */
struct displaced {
    struct stamp writes[WORD_BYTES];
};

/* The shadow of some memory, by word. */
struct words {
    struct cell *cells;          /* null where only one thread can reach */
    struct displaced *displaced; /* likewise */
    uint8_t *written;            /* a bit for each byte */
    uint32_t *origins;           /* of the undefined values stored there; null where none can be */
    struct stamp *rivals;        /* of shared memory: the store that raced with the latest, where bytes are contested */
};

/* Threads may all put what they discard in one spare place of shared memory. So stores that race there only make their
 * bytes contested, and are reported if those are read. The `written` bits of such bytes are moved up by this much. */
enum { CONTESTED_SHIFT = WORD_BYTES };

/* A bit for each contested byte of a word, given its `written` bits. */
static inline uint32_t contested_bytes(uint8_t written)
{
    return written >> CONTESTED_SHIFT & ~written;
}

/* The rows of one side of a copy or a fill that lie in one page. */
struct transfer_piece {
    uint32_t offset, row_bytes, rows, pitch;
    uint32_t serial; /* of its task, as is the strand */
    uint8_t strand;
    bool writes;
};

enum { PAGE_WORDS = PAGE_BYTES / WORD_BYTES, PAGE_PIECES = 256 };

/* The shadow of a page of global memory. */
struct shadow_page {
    struct cell cells[PAGE_WORDS];
    uint8_t written[PAGE_WORDS];
    struct displaced displaced[PAGE_WORDS];
    uint32_t latest_stamp;  /* no stamp has a higher serial number */
    uint32_t end_of_stamps; /* no stamp lies at this offset or beyond */
    uint32_t piece_count;
    struct transfer_piece pieces[PAGE_PIECES]; /* of the latest transfers, the oldest first */
};

/* A table of two levels covers all 48 bits of an address, since registered memory has the program's own. */
enum { DIRECTORY_PAGES = 1 << 14, DIRECTORIES = 1 << 13 };

struct shadow_directory {
    struct shadow_page *pages[DIRECTORY_PAGES];
};

/* All that the checker knows about a context. */
struct shadow {
    const struct context *context;
    struct timeline *timeline;
    void *lifetimes;                          /* a search tree (lifetimes.c) */
    LIST(const struct variable **) variables; /* by module handle: its variables by address, or null (bounds.c) */
    uint32_t explained_refusals; /* launches that the device has refused, of which the client has yet to tell */
    bool has_failed;             /* for want of the host's memory */
    struct shadow_directory *directories[DIRECTORIES];
};

/* Consecutive words that an asynchronous access has stamped as in flight. */
struct flight {
    struct cell *cells;
    struct displaced *displaced;
    struct checked_cta *issuer;
    uint32_t words;
    uint32_t access; /* as `stamp_maker` gives it */
    uint32_t group;  /* how many groups its thread had committed, or how many products its warp had issued */
};

typedef LIST(struct flight) flight_list;

/* An mbarrier on which copies have completed, or will. */
struct watched_mbarrier {
    uint32_t offset;
    bool phase;            /* when the checker last looked */
    uint32_t landing_time; /* of its latest copies */
    flight_list arriving;  /* the copies of that phase */
    flight_list arrived;   /* those of phases that are complete, though no thread has seen that */
};

/* A register that a wgmma writes. */
struct awaited_register {
    uint32_t product; /* its number among the warp's, or 0 */
    const struct op *op;
};

/* What an anchor's load last gave each lane of a warp. */
struct loaded_pointer {
    uint32_t lanes, frame;
    uint64_t values[WARP_SIZE];
};

/* Where an undefined value came from. An origin's number is its place in its CTA's list, plus one. */
struct value_origin {
    const struct op *op;
    uint32_t thread, source_lane;
    uint64_t address;
    enum space space;
};

enum fence_scope { SCOPE_CTA, SCOPE_GPU, SCOPES };

struct checked_warp {
    uint32_t known_of_all, known_of_warps[MOST_CTA_WARPS], known_of_lanes[WARP_SIZE][WARP_SIZE];
    uint32_t acquired[WARP_SIZE]; /* the time of the latest strong write that each lane has seen */

    uint32_t *origins; /* laid out as the registers are */
    uint32_t origin_slots;
    bool has_undefined;
    struct words local;
    uint32_t local_bytes;

    const struct op *barrier_branches[WARP_SIZE]; /* since its last barrier, each lane's latest that encloses one */
    const struct op *awaiting;                    /* a collective instruction */
    uint32_t awaited_lanes;

    struct loaded_pointer *pointers; /* by anchor */

    flight_list copies, bulk_reads, bulk_writes;             /* those that a wait for their group lands */
    uint32_t copy_groups[WARP_SIZE], bulk_groups[WARP_SIZE]; /* how many each lane has committed */

    flight_list product_reads;
    struct awaited_register *accumulators; /* by slot */
    uint32_t accumulator_slots;
    uint32_t products_awaited; /* how many of the warp's a wait has covered */
    bool awaits_products;      /* some others have been issued, so each step is checked for their registers */
};

/* The warps that have come to a barrier that is still closed. */
struct gathering {
    uint32_t warps, known_of_warps[MOST_CTA_WARPS], acquired;
    const struct op *op, *calls[MOST_CALLS]; /* those that the latest was in, from the innermost */
    bool is_of_all;
};

struct checked_cta {
    const struct cta *cta;
    struct checked_cta *next;
    uint32_t serial;
    struct words shared;
    uint32_t *fenced[SCOPES], *published; /* by thread; the second is for the CTA's own threads */
    bool has_fenced[SCOPES];
    struct gathering gatherings[CTA_BARRIERS];
    LIST(struct value_origin) origins;
    LIST(struct watched_mbarrier) mbarriers;
    struct checked_warp warps[];
};

/* An allocation, a variable or an array. */
struct object {
    uint64_t start, bytes;
    struct text name; /* of a variable or a shared array */
    bool starts_undefined;
    bool is_part_of_more; /* it is reserved or registered, so an array may go on into the next such object */
    bool is_seen_by_host;
    bool is_internal; /* a buffer of the simulator's own, such as for a child's parameters */
};

static inline bool object_holds(const struct object *object, uint64_t address, uint64_t bytes)
{
    return bytes <= object->bytes && address - object->start <= object->bytes - bytes;
}

/* A store that races with another, unless it turns out to change nothing. */
struct doubt {
    const uint32_t *place;
    uint32_t before;
    struct stamp other;
    unsigned lane;
    uint64_t address;
    enum space space;
    uint32_t bytes;  /* a bit for each that it stores */
    bool is_certain; /* it races whatever it changes */
};

enum finding {
    FINDING_BOUNDS,
    FINDING_UNDEFINED,
    FINDING_RACE,
    FINDING_BARRIER,
    FINDING_MASK,
    FINDING_TRANSFER_RACE,
    FINDING_LIFETIME,
    FINDING_EXIT
};

/* Which part of the checker an operation concerns. */
enum __attribute__((packed)) role {
    ROLE_COMPUTES,
    ROLE_ACCESSES,
    ROLE_COPIES, /* asynchronously */
    ROLE_COMMITS_COPIES,
    ROLE_AWAITS_COPIES,
    ROLE_PRODUCT, /* wgmma */
    ROLE_AWAITS_PRODUCTS,
    ROLE_COLLECTIVE,
    ROLE_BARRIER,
    ROLE_FENCE,
    ROLE_FLOW
};

struct checked_op {
    enum role role;
    bool reads, writes, is_strong, releases, encloses_barrier;
    bool is_bulk;     /* of a commit or a wait */
    bool is_mbarrier; /* its address is that of one */
    bool is_of_warp;  /* it moves a matrix, for which all lanes come together */
    bool is_volatile;
    bool reads_data;     /* a volatile load of something that is not a flag */
    bool loads_pointers; /* that accesses use */
    uint8_t reported;    /* a bit for each kind of finding */
    uint32_t raced_with; /* the last operation of this launch, plus one */
    uint32_t raced_task; /* the first serial number of the last other task */
};

struct checked_grid {
    struct checker *checker;
    struct context *context;
    const struct launch *launch;
    struct ordered_work *work;
    uint32_t first_serial, serials, now;
    uint32_t first_rival;      /* the work's, kept here since each access needs it */
    bool polls_global_memory;  /* so its CTAs may work in place, each waiting for the one before */
    bool follows_local_arrays; /* all that writes them is seen, so it is known when they are uninitialised */
    uint64_t *pointed_to;      /* by anchor: the start of the object that it was last seen to point into */
    struct checked_cta *ctas;
    uint32_t **published;     /* by CTA, null until it has; then by thread */
    uint32_t *signal_times;   /* by CTA: that of its latest strong write to global memory; null until there is one */
    struct object objects[8]; /* the latest used */
    unsigned next_object;
    uint64_t frees_seen;

    /* For the end of the step. */
    LIST(struct doubt) doubts;
    struct error stray_access;
    unsigned stray_lane;

    struct checked_op ops[];
};

struct checker {
    const struct device *device;
    struct hooks hooks;
    struct memory_listener memory_listener;
    uint32_t serials_used;
    LIST(uint64_t) reported;
    struct check_totals totals;
};

/* One step of one warp. */
struct visit {
    struct checked_grid *grid;
    struct checked_cta *cta;
    struct checked_warp *own;
    struct warp *warp;
    const struct op *op;
    struct checked_op *traits;
    uint32_t lanes;
};

/* One lane's access, or a piece of it. It stays within a page. */
struct touch {
    unsigned lane;
    enum space space;
    uint64_t address, bytes;
    bool reads, writes;
    bool is_atomic;              /* though its operation's other accesses are not */
    const struct anchor *anchor; /* of its address, or null */
    flight_list *flights;        /* where it is to wait, if it is asynchronous; else null */
    uint32_t group;              /* for its flight */
};

/* Where a touch is. */
struct spot {
    struct words words;
    uint32_t offset;
    const uint8_t *memory; /* the touch's first byte */
    bool starts_undefined;
    uint32_t least, end; /* other lanes that keep between these offsets need no checks of their own but for stamps */
};

static inline const struct anchor *anchor_of_address(const struct op *op)
{
    return op->notes ? op->notes->address : NULL;
}

/* Whether a stamp is of the launch that is being stepped. */
static inline bool is_of_launch(const struct visit *visit, struct stamp stamp)
{
    return stamp.cta - visit->grid->first_serial < visit->grid->serials;
}

static inline uint32_t thread_of(const struct visit *visit, unsigned lane)
{
    return visit->warp->index * WARP_SIZE + lane;
}

static inline uint32_t op_index(const struct visit *visit, const struct op *op)
{
    return (uint32_t)(op - visit->warp->code);
}

static inline void note_no_memory(const struct visit *visit)
{
    warp_fault(visit->warp, visit->op, 0, FAULT_HOST_MEMORY, "the host has no memory for --check");
}

/* traits.c */

/* Fills in the grid's traits of each operation. False when out of memory. */
bool describe_ops(struct checked_grid *grid);

/* grids.c */

/* Makes the checker's state of a warp's cluster ready, if that has just started. False when out of memory. */
bool prepare_cluster(struct checked_grid *grid, struct cta *cta);

/* findings.c */

/* Digests tell findings apart. A task's is the same for each launch of its kernel, or each transfer of its kind. */
uint64_t digest_text(uint64_t digest, const char *text);
uint64_t digest_place(const struct op *op);
uint64_t digest_task(const struct task *task);
/* True once for each digest. */
bool checker_finding_is_new(struct checker *checker, uint64_t digest);
/* True once for each kind and place in the source, or pair of places. */
bool finding_is_new(const struct visit *visit, enum finding kind, const struct op *op, const struct op *other);
/* Prints an error, and counts it. */
void checker_report_error(struct checker *checker, const char *message);
/* Prints a warning, and counts it. */
void checker_report_warning(struct checker *checker, const char *message);
/* Reports an error of a thread of the step's CTA. The place of `op` ends the message. */
void report_finding(const struct visit *visit, uint32_t thread, const struct op *op, const char *format, ...)
    PRINTF_LIKE(4);
/* A word such as "load". */
const char *access_noun(const struct op *op);
/* Writes words such as "4-byte load at 0x10 of shared memory". */
void describe_access(const struct op *op, enum space space, uint64_t address, struct error *text);
/* The operation that left a stamp for a task. Null if its kernel has been unloaded. */
const struct op *op_of_task(const struct context *context, const struct task *task, struct stamp stamp);
/* `other` may be of another launch. */
void report_race(const struct visit *visit, unsigned lane, enum space space, uint64_t address, struct stamp other);
/* The step reads what two stores of its CTA have raced to leave at an offset of shared memory. */
void report_contest(const struct visit *visit, uint32_t offset, struct stamp latest, struct stamp rival);
/* A thread exits while a bulk copy of its own may still be reading shared memory. */
void warn_of_unawaited_store(const struct visit *visit, struct stamp store);

/* shadow.c */

/* Null when out of memory. */
struct shadow_page *shadow_of_page(struct shadow *shadow, uint64_t address);
/* Whether anything has written any of the words that hold these bytes. */
bool shadow_has_any_written(const struct shadow *shadow, uint64_t address, uint64_t bytes);
/* False in a replay, which starts with memory whose history is unknown. */
bool shadow_knows_writes(const struct shadow *shadow);

/* bounds.c. A stray access is noted, and reported when the step is over. */

/* The allocation or the variable that holds all of a touch. Null for a stray one. */
const struct object *find_object(const struct visit *visit, const struct touch *touch);
/* Whether a shared or local touch at `offset` ends by `limit`. If not, it is stray. */
bool is_within(const struct visit *visit, const struct touch *touch, uint64_t offset, uint64_t limit);
/* Notes a touch as stray, since it has left the object that it was meant for. */
void note_overrun(const struct visit *visit, const struct touch *touch, const struct object *meant);
/* Finds the allocation or the variable that holds an address, if a live one does. */
bool find_object_at(const struct context *context, uint64_t address, struct object *object);
/* Whether an address is in an allocation or a variable of the program's, and not in a buffer of the simulator's. */
bool is_programs_memory(const struct context *context, uint64_t address);
/* Whether an address is in an allocation that has been freed lately. */
bool is_in_freed_memory(const struct context *context, uint64_t address);

/* anchors.c */

/* After a load of pointers, which ran in the given frame. */
void remember_pointers(const struct visit *visit, uint32_t frame);
/* For a global touch, which lies in `reached`. False if it is stray, as it was meant for another object. */
bool stays_in_allocation(const struct visit *visit, const struct touch *touch, const struct object *reached);
/* The same for a shared or local touch at `offset`. Gives its array, which is empty if that cannot be told. */
bool stays_in_array(const struct visit *visit, const struct touch *touch, uint32_t offset, struct object *array);

/* lifetimes.c */

/* A stream has come to an allocation. */
void lifetime_begin(struct context *context, const struct ordered_work *work);
/* A stream has come to a free. */
void lifetime_end(struct context *context, const struct ordered_work *work, uint32_t stream);
/* Notes that a task uses the allocation at an address. If it may not, `problem` gets the end of a sentence on why. */
bool lifetime_allows_use(struct context *context, const struct ordered_work *work, uint64_t address,
                         struct error *problem);
/* For addresses that have been allocated anew. */
void lifetimes_forget(struct shadow *shadow, uint64_t start, uint64_t bytes);
void lifetimes_destroy(struct shadow *shadow);

/* transfers.c */

/* Whether a transfer's target is small, and lies where the host can poll it. */
bool transfer_may_set_flag(const struct context *context, const struct copy_command *copy);
/* The rows of a transfer's target, one after another, for the caller to free. Null if they cannot be had. */
uint8_t *transfer_save_target(const struct context *context, const struct copy_command *copy);
/* For a copy or a fill that has just been performed. */
void check_transfer(struct context *context, const struct ordered_work *ordered, const struct work *work);
/* Compares a kernel's touch with the page's transfers, and narrows the spot to where none can race with it. */
void check_against_transfers(const struct visit *visit, const struct touch *touch, const struct shadow_page *page,
                             struct spot *spot);
/* For bytes of a page that have been allocated anew. */
void transfers_forget(struct shadow_page *page, uint32_t offset, uint32_t bytes);

/* accesses.c */

enum { MOST_LOADED = 8 };
/* Gives the origins of what a load brings, by result and lane, and says whether there are any. */
bool check_accesses(const struct visit *visit, uint32_t loaded[MOST_LOADED][WARP_SIZE]);
/* Checks and stamps a touch that may span pages. `stored` is the origin of what it writes. Gives that of what it reads.
 */
uint32_t follow_whole(const struct visit *visit, struct touch touch, uint32_t stored);

/* races.c */

/* After a step: each of its doubtful stores that has changed something is reported, or leaves contested bytes. */
void settle_doubts(const struct visit *visit);
/* Whether a lane's store of registers, to the memory at `place`, would change nothing. */
bool stores_what_is_there(const struct visit *visit, unsigned lane, const uint8_t *place);
/* The lanes of a plain store that only put back in global memory what their CTA has read there. */
uint32_t lanes_putting_back(const struct visit *visit, const struct access *access);
/* Whether an operation is a load or a store by which a running kernel may exchange a flag with a copy. */
bool op_is_signal(const struct op *op);

/* copies.c */

/* For cp.async, a bulk copy, st.async or red.async. */
void check_copy(const struct visit *visit);

/* flights.c */

void flights_add(const struct visit *visit, flight_list *flights, struct flight flight);
/* Lands those of the first `groups` groups. */
void flights_land_groups(flight_list *flights, uint32_t groups, uint32_t time);
/* Where copies wait that complete on the mbarrier at a shared address of the cluster. Null if none can be there. */
flight_list *flights_of_mbarrier(const struct visit *visit, uint32_t address);
/* Forgets all of a CTA's, and frees their memory. */
void flights_clear(struct checked_cta *cta, uint32_t warp_count);
void check_copy_commit(const struct visit *visit);
void check_copy_wait(const struct visit *visit);
/* Before the step's lanes exit. */
void check_copies_at_exit(const struct visit *visit);
/* Before any operation on an mbarrier. */
void check_mbarrier(const struct visit *visit);

/* products.c */

void check_product(const struct visit *visit);
/* Before each step of a warp that awaits products. */
void check_accumulators(const struct visit *visit);
/* Before a wgmma.wait_group: how many of the warp's products it covers. */
uint32_t products_covered_by_wait(const struct visit *visit);
/* After a wgmma.wait_group that has ended. */
void check_product_wait(const struct visit *visit, uint32_t products);

/* calls.c. The first gives the innermost call at depth 0, and null beyond the last. The others serve a warp that has
 * undefined values. */
const struct op *enclosing_call(const struct visit *visit, unsigned lane, unsigned depth);
void follow_call(const struct visit *visit);
void follow_return(const struct visit *visit);
bool follow_parameter(const struct visit *visit, uint32_t loaded[MOST_LOADED][WARP_SIZE]);
/* Before any call. */
void begin_frame(const struct visit *visit);

/* order.c */
uint32_t next_time(struct checked_grid *grid);
bool comes_before(const struct visit *visit, unsigned lane, struct stamp earlier);
void order_lanes(const struct visit *visit, uint32_t lanes);
void order_fence(const struct visit *visit, enum fence_scope scope);
void order_publish(const struct visit *visit);
/* Lets whoever has acquired `time` see the accesses that a thread of the cluster has made up to then. */
void order_publish_thread(const struct visit *visit, struct checked_cta *cta, uint32_t thread, uint32_t time);
/* Notes the time of a strong write, by which a CTA may tell others that it has loaded its input. */
void order_signal(const struct visit *visit);
/* Whether another CTA of the launch made a load before a signal that the lane may have seen. */
bool load_precedes_signal(const struct visit *visit, unsigned lane, struct stamp load);
void order_arrive(const struct visit *visit, struct gathering *gathering);
void order_depart(const struct visit *visit, const struct gathering *gathering);

/* undefined.c. An origin of 0 stands for a defined value. */
uint32_t add_origin(const struct visit *visit, struct value_origin origin);
uint32_t origin_of_input(const struct visit *visit, unsigned index, unsigned lane);
void report_use(const struct visit *visit, uint32_t origin, const char *use);
void check_input_is_defined(const struct visit *visit, unsigned index, uint32_t lanes, const char *use);
void define_results(const struct visit *visit, uint32_t (*origins)[WARP_SIZE], unsigned count);
void propagate_input(const struct visit *visit, unsigned index);
void propagate_origins(const struct visit *visit);

/* meetings.c: barriers, and the instructions with a member mask. */
void check_barrier(const struct visit *visit);
void check_opened_barriers(const struct visit *visit);
void check_collective(const struct visit *visit);
void check_flow(const struct visit *visit);
