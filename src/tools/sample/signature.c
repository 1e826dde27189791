#include "tools/sample/signature.h"

#include "device/engine/observer.h"
#include "exec/bulk.h"
#include "exec/memory/places.h"
#include "ptx/isa/form.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A watched warp runs in the interpreter, so only one of each few neighbours is watched. */
enum { USUAL_STRIDE = 8, REGULAR_STRIDE = 32, LEAST_WATCHED_WARPS = 4, MOST_WATCHED_WARPS = 256 };

enum {
    RECENT_LINES = 64,        /* that a warp remembers, as its share of an L1 */
    FOOTPRINT_BITS = 1 << 16, /* of the bitmap that counts a launch's distinct lines */
    WRITE_BINS = 1024,        /* among which written lines are hashed, to find a hot one */
    REGION_LINES = 32,        /* a watched warp stands for its neighbours, so the L2's contents are kept by regions */
    REGION_STAMPS = 1 << 16,
    BANK_BYTES = 4,
    MOST_BANKS = 128,
};

/* By so many standard deviations a bin must exceed the mean to hold a hot line, and not lines that met by chance. */
#define CHANCE_DEVIATIONS 4

/* A line, and a mask of some of its sectors. */
struct line_use {
    uint64_t line;
    uint8_t sectors;
    uint8_t lanes; /* how many name it */
};

struct tally {
    uint64_t unit_cycles, chain_cycles, passes;
    uint64_t lines;           /* that went past the warp's recent ones */
    uint64_t read_sectors;    /* of those lines */
    uint64_t written_sectors; /* with those of atomics */
    uint64_t waits;           /* accesses that had to wait for such a line */
    uint64_t write_cycles, squared_write_cycles;
};

/* Only the host thread that runs the warp touches this. */
struct watched_warp {
    _Alignas(HOST_LINE_BYTES) struct tally tally;
    uint32_t recent_lines[RECENT_LINES];
    uint8_t recent_sectors[RECENT_LINES];
};

/* What all of a launch's watched warps add to, from any host thread. No sum depends on their order. */
struct common_tally {
    _Atomic uint64_t footprint[FOOTPRINT_BITS / 64];
    _Atomic uint32_t write_cycles[WRITE_BINS];
    _Atomic uint32_t regions, cold_regions;
};

struct probe {
    struct observer observer;
    const struct launch *launch; /* the one that is watched */
    unsigned stride_bits;        /* one warp is watched among each 2 to this power */
    uint64_t watched_count;
    uint32_t beat_cycles[PIPE_COUNT], latency_cycles[PIPE_COUNT];
    uint32_t l2_kib;
    uint32_t clock_kib; /* the footprints of all launches so far; it may wrap round */
    struct watched_warp warps[MOST_WATCHED_WARPS];
    struct common_tally common;
    _Atomic uint32_t region_stamps[REGION_STAMPS]; /* the clock at the last use of each region, by its hash */
};

static uint64_t warp_number(const struct warp *warp)
{
    return warp->cta->index_in_grid * warp->cta->launch->warps_per_cta + warp->index;
}

/* The place among the neighbours varies, so that it does not keep step with the roles of a CTA's warps. */
static bool watches_warp(const struct observer *observer, const struct warp *warp)
{
    const struct probe *probe = (const struct probe *)observer;
    uint64_t number = warp_number(warp);
    uint64_t chosen = scramble(number >> probe->stride_bits);
    return ((number ^ chosen) & low_bits(probe->stride_bits)) == 0 && warp->cta->launch == probe->launch;
}

/* Counts a line toward the launch's footprint, and its region as cold if the L2 has probably lost it. */
static void note_footprint(struct probe *probe, uint64_t line)
{
    struct common_tally *common = &probe->common;
    uint64_t bit = scramble(line) % FOOTPRINT_BITS;
    if (!(common->footprint[bit / 64] & bit_at(bit % 64)))
        common->footprint[bit / 64] |= bit_at(bit % 64);

    _Atomic uint32_t *stamp = &probe->region_stamps[scramble(line / REGION_LINES) % REGION_STAMPS];
    if (*stamp == probe->clock_kib)
        return;
    uint32_t age_kib = probe->clock_kib - atomic_exchange(stamp, probe->clock_kib);
    if (age_kib == 0)
        return;
    common->regions++;
    common->cold_regions += age_kib > probe->l2_kib;
}

/* Returns whether the warp has to wait for the L2. */
static bool note_read(struct probe *probe, struct watched_warp *watched, struct line_use use, bool uses_l1)
{
    size_t place = scramble(use.line) % RECENT_LINES;
    bool is_recent = uses_l1 && watched->recent_lines[place] == (uint32_t)use.line;
    unsigned held = is_recent ? watched->recent_sectors[place] : 0;
    if (!(use.sectors & ~held))
        return false;
    watched->recent_lines[place] = (uint32_t)use.line;
    watched->recent_sectors[place] = (uint8_t)(held | use.sectors);
    watched->tally.read_sectors += count_bits(use.sectors & ~held);
    watched->tally.lines++;
    note_footprint(probe, use.line);
    return true;
}

/* `turns` is how often the busiest address of the line is changed. */
static void note_write(struct probe *probe, struct watched_warp *watched, struct line_use use, uint64_t turns)
{
    uint64_t sectors = count_bits(use.sectors);
    uint64_t cycles = MAX(sectors, turns * probe->launch->hardware->l2.atomic_cycles);
    watched->tally.written_sectors += sectors;
    watched->tally.lines++;
    watched->tally.write_cycles += cycles;
    watched->tally.squared_write_cycles += cycles * cycles;
    probe->common.write_cycles[scramble(use.line) % WRITE_BINS] += (uint32_t)cycles;
    note_footprint(probe, use.line);
}

/* How many of the lanes' addresses differ, if only those in `line` count; NEVER is any line. */
static unsigned distinct_addresses(const struct access *access, uint32_t lanes, uint64_t line)
{
    uint64_t seen[WARP_SIZE];
    unsigned count = 0;
    FOR_EACH_BIT(lane, lanes) {
        uint64_t address = access->addresses[lane];
        if (line != NEVER && address / LINE_BYTES != line)
            continue;
        unsigned at = count;
        while (at > 0 && seen[at - 1] != address)
            at--;
        if (at == 0)
            seen[count++] = address;
    }
    return count;
}

/* Gives the virtual lines of an access's global lanes, and returns their number. */
static unsigned gather_lines(const struct access *access, struct line_use uses[WARP_SIZE])
{
    unsigned count = 0;
    uint64_t filter = 0; /* a bit for each line's low bits, so that a new line seldom needs a search */
    FOR_EACH_BIT(lane, access->global_lanes) {
        uint64_t address = access->addresses[lane];
        uint64_t line = address / LINE_BYTES;
        unsigned at = filter & bit_at(line % 64) ? count : 0;
        while (at > 0 && uses[at - 1].line != line)
            at--;
        if (at == 0) {
            filter |= bit_at(line % 64);
            uses[count++] = (struct line_use){.line = line};
            at = count;
        }
        uses[at - 1].sectors |= (uint8_t)bit_at(address % LINE_BYTES / SECTOR_BYTES);
        uses[at - 1].lanes++;
    }
    return count;
}

/* Returns whether the warp has to wait for the L2. Physical lines are the same in every run; virtual ones are not. */
static bool note_line(struct probe *probe, struct watched_warp *watched, const struct op *op, struct line_use use,
                      bool writes, uint64_t turns)
{
    const struct address_space *memory = probe->launch->memory;
    if (!address_translate(memory, use.line * LINE_BYTES))
        return false;
    use.line = address_physical(memory, use.line * LINE_BYTES) / LINE_BYTES;
    watched->tally.passes++;
    if (!writes)
        return note_read(probe, watched, use, !op->may_poll);
    note_write(probe, watched, use, turns);
    return op->out_count > 0;
}

static void note_global(struct probe *probe, struct watched_warp *watched, const struct op *op,
                        const struct access *access)
{
    struct line_use uses[WARP_SIZE];
    unsigned count = gather_lines(access, uses);
    bool is_atomic = op->timing == TIMING_ATOMIC;
    bool waits = false;
    for (const struct line_use *use = uses; use < uses + count; use++) {
        uint64_t turns = 0;
        if (is_atomic && use->lanes > 1)
            turns = ceil_div(use->lanes, distinct_addresses(access, access->global_lanes, use->line));
        waits |= note_line(probe, watched, op, *use, is_atomic || op->timing == TIMING_STORE, turns);
    }
    watched->tally.waits += waits;
}

/* Within one row of the banks, different words are in different banks. */
static bool lies_in_one_row(const struct access *access, uint64_t banks)
{
    uint64_t varying_bits = 0;
    FOR_EACH_LANE(lane)
        varying_bits |= access->addresses[lane] ^ access->addresses[0];
    return is_power_of_two(banks) && (uint32_t)varying_bits < banks * BANK_BYTES;
}

/* The most words that one bank has to give. Lanes that name one word share a pass, unless they are an atomic's. */
static unsigned busiest_bank(const struct access *access, uint64_t banks, bool is_atomic)
{
    if (!is_atomic && lies_in_one_row(access, banks))
        return 1;
    uint32_t words[WARP_SIZE], lanes_of_bank[MOST_BANKS];
    uint64_t used_banks[MOST_BANKS / 64] = {0};
    unsigned most = 1;
    FOR_EACH_BIT(lane, access->shared_lanes) {
        uint32_t word = words[lane] = (uint32_t)access->addresses[lane] / BANK_BYTES;
        uint32_t bank = is_power_of_two(banks) ? word & (uint32_t)(banks - 1) : word % (uint32_t)banks;
        if (!bitset_has(used_banks, bank)) {
            bitset_add(used_banks, bank);
            lanes_of_bank[bank] = lane_bits[lane];
            continue;
        }
        bool is_shared = false;
        FOR_EACH_BIT(other, is_atomic ? 0 : lanes_of_bank[bank])
            is_shared |= words[other] == word;
        if (is_shared)
            continue;
        lanes_of_bank[bank] |= lane_bits[lane];
        most = MAX(most, count_bits(lanes_of_bank[bank]));
    }
    return most;
}

static void note_access(struct probe *probe, struct watched_warp *watched, const struct op *op,
                        const struct access *access)
{
    if (access->global_lanes)
        note_global(probe, watched, op, access);
    if (access->shared_lanes)
        watched->tally.passes +=
            busiest_bank(access, probe->launch->hardware->sm.shared.banks, op->timing == TIMING_ATOMIC);
    /* The lanes' words at one offset of local memory share a line. */
    if (access->local_lanes)
        watched->tally.passes += distinct_addresses(access, access->local_lanes, NEVER);
}

/* Notes every line of a bulk copy's rows as whole. */
static void note_bulk_copy(struct probe *probe, struct watched_warp *watched, const struct op *op,
                           const struct bulk_copy *copy)
{
    bool waits = false;
    for (uint32_t index = 0; index < copy->rows; index++) {
        struct bulk_row row = bulk_copy_row(copy, index);
        for (uint64_t done = 0; done < row.bytes; done += LINE_BYTES) {
            struct line_use use = {.line = (row.address + done) / LINE_BYTES, .sectors = (1U << LINE_SECTORS) - 1};
            waits |= note_line(probe, watched, op, use, copy->direction == BULK_TO_GLOBAL, 0);
        }
    }
    watched->tally.waits += waits;
}

static void note_memory_operation(struct probe *probe, struct watched_warp *watched, const struct warp *warp)
{
    const struct op *op = warp->next;
    uint32_t lanes = warp_next_lanes(warp);
    if (!lanes)
        return;
    if (op->timing == TIMING_BULK_COPY) {
        FOR_EACH_BIT(lane, bulk_copy_lanes(warp, op, lanes)) {
            struct bulk_copy copy;
            const char *fault = bulk_copy_of(warp, op, (unsigned)lane, &copy);
            if (!fault && copy.direction != BULK_TO_PEER && copy.row_bytes <= warp->cta->shared_limit)
                note_bulk_copy(probe, watched, op, &copy);
        }
        return;
    }
    struct access rounds[MAX_ACCESS_ROUNDS];
    unsigned count = 1;
    if (op->form->describe)
        count = op->form->describe(warp, op, lanes, rounds);
    else
        warp_next_access(warp, rounds);
    for (unsigned i = 0; i < count; i++)
        note_access(probe, watched, op, &rounds[i]);
}

/* The constant cache serves one address at a time. */
static unsigned constant_passes(const struct warp *warp)
{
    struct access access;
    if (warp->next->space != SPACE_CONST)
        return 1;
    warp_next_access(warp, &access);
    return distinct_addresses(&access, warp_next_lanes(warp), NEVER);
}

static void on_step(struct observer *observer, const struct warp *warp, uint64_t cycle)
{
    (void)cycle;
    struct probe *probe = (struct probe *)observer;
    const struct op *op = warp->next;
    if (op->is_folded || !watches_warp(observer, warp))
        return;
    struct watched_warp *watched = &probe->warps[warp_number(warp) >> probe->stride_bits];
    watched->tally.unit_cycles += (uint64_t)op->cost.beats * probe->beat_cycles[op->cost.pipe];
    watched->tally.chain_cycles += (uint64_t)op->cost.chain * probe->latency_cycles[op->cost.pipe];
    if (op->timing == TIMING_CONSTANT_LOAD)
        watched->tally.passes += constant_passes(warp);
    else if (op->cost.pipe == PIPE_LSU && op->timing != TIMING_SHUFFLE)
        note_memory_operation(probe, watched, warp);
}

struct probe *probe_create(void)
{
    struct probe *probe = aligned_alloc(_Alignof(struct probe), sizeof *probe);
    if (!probe)
        return NULL;
    memset(probe, 0, sizeof *probe);
    probe->observer = (struct observer){.on_step = on_step, .wants_only_timed_steps = true, .picks_warp = watches_warp};
    /* So that every region starts cold. */
    probe->clock_kib = UINT32_MAX / 2;
    return probe;
}

void probe_destroy(struct probe *probe)
{
    free(probe);
}

static void take_hardware(struct probe *probe, const struct hardware *hardware)
{
    const struct sm_config *sm = &hardware->sm;
    for (int unit = 0; unit < ARITHMETIC_UNITS; unit++) {
        probe->beat_cycles[unit] = (uint32_t)ceil_div(WARP_SIZE, sm->units[unit].lanes);
        probe->latency_cycles[unit] = (uint32_t)sm->units[unit].latency_cycles;
    }
    probe->beat_cycles[UNIT_FP64] *= (uint32_t)sm->fp64_sharers;
    probe->beat_cycles[PIPE_MULTIPLY] = probe->beat_cycles[UNIT_INT];
    probe->latency_cycles[PIPE_MULTIPLY] = probe->latency_cycles[UNIT_FP32];
    probe->l2_kib = (uint32_t)(hardware->l2.size_bytes / KIB);
}

static unsigned stride_bits_for(uint64_t warps, uint64_t wanted_stride)
{
    unsigned bits = 0;
    while (bit_at(bits) < wanted_stride && warps >> (bits + 1) >= LEAST_WATCHED_WARPS)
        bits++;
    while (ceil_div(warps, bit_at(bits)) > MOST_WATCHED_WARPS)
        bits++;
    return bits;
}

void probe_watch(struct probe *probe, struct grid *grid, bool is_regular)
{
    uint64_t warps = grid->cta_count * grid->launch.warps_per_cta;
    take_hardware(probe, grid->launch.hardware);
    probe->launch = &grid->launch;
    probe->stride_bits = stride_bits_for(warps, is_regular ? REGULAR_STRIDE : USUAL_STRIDE);
    probe->watched_count = ceil_div(warps, bit_at(probe->stride_bits));
    probe->clock_kib++;
    memset(probe->warps, 0, probe->watched_count * sizeof *probe->warps);
    memset(&probe->common, 0, sizeof probe->common);
    probe->observer.next = grid->observers;
    grid->observers = &probe->observer;
}

void probe_pass_over(struct probe *probe, const struct launch_signature *signature)
{
    probe->clock_kib += signature->footprint_kib;
}

/* What the watched warps show of the whole launch. */
struct estimate {
    struct tally sum, most; /* over the watched warps */
    double stride;          /* the warps that each stands for */
    double sms;             /* that the launch uses */
    double resident_warps;  /* that run at once */
    double distinct_lines;  /* among the watched warps */
    double reuse;           /* the share of their lines that had been touched before in the launch */
};

static void add_tally(struct estimate *estimate, const struct tally *tally)
{
    struct tally *sum = &estimate->sum;
    sum->unit_cycles += tally->unit_cycles;
    sum->chain_cycles += tally->chain_cycles;
    sum->passes += tally->passes;
    sum->lines += tally->lines;
    sum->read_sectors += tally->read_sectors;
    sum->written_sectors += tally->written_sectors;
    sum->waits += tally->waits;
    sum->write_cycles += tally->write_cycles;
    sum->squared_write_cycles += tally->squared_write_cycles;
    estimate->most.passes = MAX(estimate->most.passes, tally->passes);
}

/* Linear counting (Whang and others, 1990), which allows for lines that share a bit. */
static double count_distinct_lines(const struct common_tally *common)
{
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT_OF(common->footprint); i++)
        set += count_bits(atomic_load_explicit(&common->footprint[i], memory_order_relaxed));
    return -FOOTPRINT_BITS * log1p(-(double)MIN(set, FOOTPRINT_BITS - 1) / FOOTPRINT_BITS);
}

static struct estimate estimate_launch(const struct probe *probe, const struct grid *grid)
{
    uint64_t sms = grid->launch.hardware->sm.count;
    uint64_t resident_ctas = MIN(grid->cta_count, MAX(grid->footprint.ctas_per_sm, 1) * sms);
    struct estimate estimate = {.stride = (double)bit_at(probe->stride_bits),
                                .sms = (double)MIN(grid->cta_count, sms),
                                .resident_warps = (double)(resident_ctas * grid->launch.warps_per_cta)};
    for (uint64_t i = 0; i < probe->watched_count; i++)
        add_tally(&estimate, &probe->warps[i].tally);
    if (estimate.sum.lines) {
        estimate.distinct_lines = count_distinct_lines(&probe->common);
        estimate.reuse = fmax(1 - estimate.distinct_lines / (double)estimate.sum.lines, 0);
    }
    return estimate;
}

/* The share of the reads that are new to their warp and also miss the L1, which other warps have filled. */
static double l1_miss_share(const struct estimate *estimate, const struct sm_config *sm)
{
    double fitting = fmin((double)sm->l1.size_bytes / LINE_BYTES / fmax(estimate->distinct_lines, 1), 1);
    double first_reads = estimate->distinct_lines * LINE_SECTORS * estimate->sms;
    double reads = fmax((double)estimate->sum.read_sectors * estimate->stride, 1);
    return fmax(1 - estimate->reuse * fitting, fmin(first_reads / reads, 1));
}

/* In the L2's cycles: the turns at the hottest line, and each slice's share of all the others. */
static double hot_spot_cycles(const struct probe *probe, const struct estimate *estimate)
{
    uint32_t fullest = 0;
    for (size_t i = 0; estimate->sum.write_cycles && i < WRITE_BINS; i++) {
        uint32_t cycles = atomic_load_explicit(&probe->common.write_cycles[i], memory_order_relaxed);
        fullest = MAX(fullest, cycles);
    }
    double all = (double)estimate->sum.write_cycles;
    double deviation = sqrt((double)estimate->sum.squared_write_cycles / WRITE_BINS);
    double hottest = fmax(fullest - all / WRITE_BINS - CHANCE_DEVIATIONS * deviation, 0);
    return estimate->stride * (hottest + all / (double)probe->launch->hardware->l2.slices);
}

static void set_memory_demands(const struct probe *probe, const struct estimate *estimate, float cycles[DEMANDS])
{
    const struct hardware *hardware = probe->launch->hardware;
    const struct l2_config *l2 = &hardware->l2;
    const struct dram_config *dram = &hardware->dram;
    double l2_cycle = (double)hardware->sm.hertz / (double)l2->hertz;
    double dram_cycle = (double)hardware->sm.hertz / (double)dram->hertz;
    double miss_share = l1_miss_share(estimate, &hardware->sm);
    double bytes = SECTOR_BYTES * estimate->stride *
                   (miss_share * (double)estimate->sum.read_sectors + (double)estimate->sum.written_sectors);
    double waits = miss_share * estimate->stride * (double)estimate->sum.waits / estimate->resident_warps;

    cycles[DEMAND_L2_SECTORS] = (float)fmax(bytes / estimate->sms / (double)hardware->noc.flit_bytes,
                                            l2_cycle * bytes / (double)(l2->slices * l2->width_bytes));
    cycles[DEMAND_L2_WAITS] = (float)(waits * l2_cycle * (double)l2->latency_cycles);
    cycles[DEMAND_HOT_SPOT] = (float)(l2_cycle * hot_spot_cycles(probe, estimate));

    double cold_share = (double)probe->common.cold_regions / fmax(probe->common.regions, 1);
    double dram_latency = (double)(dram->latency_cycles + dram->timing.rcd + dram->timing.cl);
    double transfer = (1 - estimate->reuse) * bytes / (double)(dram->channels * dram->width_bytes);
    cycles[DEMAND_DRAM] = (float)(cold_share * dram_cycle * fmax(transfer, waits * dram_latency));
}

struct launch_signature probe_finish(struct probe *probe, const struct grid *grid)
{
    if (probe->launch != &grid->launch)
        return (struct launch_signature){.is_known = false};
    struct estimate estimate = estimate_launch(probe, grid);
    const struct tally *sum = &estimate.sum;
    double schedulers = fmin(estimate.sms * (double)grid->launch.hardware->sm.sub_cores, estimate.resident_warps);
    double busiest_cta = (double)(estimate.most.passes * grid->launch.warps_per_cta);
    struct launch_signature signature = {.is_known = true};
    signature.cycles[DEMAND_UNITS] = (float)(estimate.stride * (double)sum->unit_cycles / schedulers);
    signature.cycles[DEMAND_CHAINS] = (float)(estimate.stride * (double)sum->chain_cycles / estimate.resident_warps);
    signature.cycles[DEMAND_PASSES] = (float)fmax(estimate.stride * (double)sum->passes / estimate.sms, busiest_cta);
    set_memory_demands(probe, &estimate, signature.cycles);

    /* The warps that were not watched have lines of their own, unless the watched ones share theirs. */
    double lines = estimate.distinct_lines * (1 + (estimate.stride - 1) * (1 - estimate.reuse));
    signature.footprint_kib = (uint32_t)fmin(lines * LINE_BYTES / KIB, probe->l2_kib + 1);
    probe_pass_over(probe, &signature);
    probe->launch = NULL;
    return signature;
}
