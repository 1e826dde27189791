#include "tools/check/accesses/fast_path.h"

#include "tools/check/accesses/places.h"
#include "tools/check/accesses/races.h"

/* What holds for every lane of an access to one space. */
struct usual_access {
    enum space space;
    bool writes;
    bool is_strong;
    bool may_meet_strong;   /* it does not race with a strong write */
    bool needs_initialised; /* it reads memory that may not be */
};

/* Whether a lane's access to a word has nothing to report, and nothing to keep but its own record. */
ALWAYS_INLINE bool is_usual_word(const struct checked_step *step, struct usual_access usual,
                                 const struct word_history *history, const uint8_t *initialised,
                                 struct access_record own, uint32_t bytes)
{
    struct access_record write = history->write;
    if (!is_plainly_before(step, write, own) && !(usual.may_meet_strong && record_is_strong(write)))
        return false;
    bool involves_older_writes = record_has_older_writes(write) || (usual.writes && bytes_not_superseded(write, own));
    if (involves_older_writes && !is_before_every_thread(step, usual.space, write))
        return false;
    if (usual.needs_initialised && (*initialised & bytes) != bytes)
        return false;
    return !usual.writes ||
           (is_plainly_before(step, history->reads[0], own) && is_plainly_before(step, history->reads[1], own));
}

/* Checks and records a lane's access to `count` words from `first`. False as soon as one is not usual. */
ALWAYS_INLINE bool record_usual_words(const struct checked_step *step, struct usual_access usual,
                                      const struct shadow_words *words, uint64_t first, uint32_t count, unsigned lane,
                                      struct access_record own, uint32_t bytes)
{
    for (uint64_t word = first; word < first + count; word++) {
        struct word_history *history = &words->histories[word];
        if (!is_usual_word(step, usual, history, &words->initialised[word], own, bytes))
            return false;
        if (usual.is_strong)
            acquire_from_word(step, lane, history);
        if (usual.writes) {
            words->initialised[word] |= (uint8_t)bytes;
            history->write = own;
        } else {
            record_read(step, history, own);
        }
    }
    return true;
}

/* Checks some lanes of an access that are all in one space. Returns those that are not usual. It is inline so that it
 * is compiled once for each space, for reads and for writes. */
ALWAYS_INLINE uint32_t check_lanes_in_space(const struct checked_step *step, const struct access *warp_access,
                                            enum space space, uint32_t lanes, bool writes)
{
    const struct lane_access first = access_of_lane(step, warp_access, lowest_bit(lanes));
    const uint32_t bytes = warp_access->bytes, word_count = (uint32_t)ceil_div(bytes, WORD_BYTES);
    struct shadow_place found;
    if (!find_shadow_place(step, &first, &found) || found.safe_end < bytes)
        return lanes;
    /* A copy whose address never escapes can stay in registers. */
    const struct shadow_place place = found;
    const struct op_info *info = step->info;
    const struct usual_access usual = {.space = space,
                                       .writes = writes,
                                       .is_strong = info->is_strong,
                                       .may_meet_strong = info->is_strong && !info->reads_data,
                                       .needs_initialised =
                                           info->reads && (place.starts_uninitialised || space == SPACE_SHARED)};
    const struct access_record record = record_of_step(step);
    uint32_t unusual_lanes = 0;
    FOR_EACH_BIT(lane, lanes) {
        uint64_t offset = warp_access->addresses[lane] - first.address + place.offset;
        uint32_t word_bytes = (uint32_t)low_bits(MIN(bytes, WORD_BYTES)) << offset % WORD_BYTES;
        bool is_usual = offset >= place.safe_start && offset <= place.safe_end - bytes && !(offset & (bytes - 1));
        if (is_usual)
            is_usual = record_usual_words(step, usual, &place.words, offset / WORD_BYTES, word_count, (unsigned)lane,
                                          record_with(record, (unsigned)lane, word_bytes), word_bytes);
        if (!is_usual)
            unusual_lanes |= lane_bits[lane];
    }
    return unusual_lanes;
}

ALWAYS_INLINE void check_both_spaces(const struct checked_step *step, struct access *access, bool writes)
{
    if (access->global_lanes)
        access->global_lanes = check_lanes_in_space(step, access, SPACE_GLOBAL, access->global_lanes, writes);
    if (access->shared_lanes)
        access->shared_lanes = check_lanes_in_space(step, access, SPACE_SHARED, access->shared_lanes, writes);
}

/* The lanes that have the same address as the lanes on both sides of them. */
static uint32_t lanes_inside_runs(const struct access *access)
{
    uint32_t repeats = 0, lanes = access->shared_lanes | access->global_lanes;
    for (unsigned lane = 1; lane < WARP_SIZE; lane++)
        repeats |= access->addresses[lane] == access->addresses[lane - 1] ? lane_bits[lane] : 0;
    return repeats & repeats >> 1 & lanes << 1 & lanes >> 1;
}

/* Of a run of lanes that read one place, the first and the last stand for all, unless some lane is unusual. */
static void check_usual_reads(const struct checked_step *step, struct access *access)
{
    uint32_t skipped = step->info->is_strong ? 0 : lanes_inside_runs(access);
    uint32_t skipped_global = access->global_lanes & skipped, skipped_shared = access->shared_lanes & skipped;
    access->global_lanes &= ~skipped;
    access->shared_lanes &= ~skipped;
    check_both_spaces(step, access, false);
    if (access->global_lanes)
        access->global_lanes |= skipped_global;
    if (access->shared_lanes)
        access->shared_lanes |= skipped_shared;
}

void check_usual_lanes(const struct checked_step *step, struct access *warp_access)
{
    if (!step->info->writes)
        check_usual_reads(step, warp_access);
    else if (!step->state->registers.has_any)
        check_both_spaces(step, warp_access, true);
}
