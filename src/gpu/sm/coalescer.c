#include "gpu/sm/coalescer.h"

enum { BANK_BYTES = 4, MAX_BANKS = 128 };

struct line_set {
    struct touched_line *lines;
    size_t count;
    uint64_t filter; /* a bit for each line's hash, so that a new line seldom needs a search */
};

static struct touched_line *find_or_add(struct line_set *set, uint64_t line, bool is_local)
{
    uint64_t hash = bit_at(line * UINT64_C(0x9e3779b97f4a7c15) >> 58);
    for (size_t i = set->filter & hash ? set->count : 0; i-- > 0;)
        if (set->lines[i].line == line)
            return &set->lines[i];
    set->filter |= hash;
    set->lines[set->count] = (struct touched_line){.line = line, .is_local = is_local};
    return &set->lines[set->count++];
}

static void mark(struct touched_line *line, uint64_t address, unsigned bytes)
{
    line->bytes[address % LINE_BYTES / SECTOR_BYTES] |= (uint32_t)(low_bits(bytes) << address % SECTOR_BYTES);
    line->pieces++;
}

ALWAYS_INLINE void add_global_lanes(struct line_set *set, const struct access *access,
                                    const struct address_space *memory)
{
    struct touched_line *line = NULL;
    uint64_t virtual_line = NEVER;
    FOR_EACH_BIT(lane, access->global_lanes) {
        uint64_t address = access->addresses[lane];
        if (address / LINE_BYTES != virtual_line) {
            virtual_line = address / LINE_BYTES;
            bool mapped = address_is_mapped(memory, address);
            line = mapped ? find_or_add(set, address_physical(memory, address) / LINE_BYTES, false) : NULL;
        }
        if (line)
            mark(line, address, access->bytes);
    }
}

/* Whether neighbouring lanes, and no others, name aligned elements that lie side by side. */
static bool is_stretch(const struct access *access)
{
    size_t first = lowest_bit(access->global_lanes),
           end = first + lowest_bit(~((uint64_t)access->global_lanes >> first));
    uint64_t start = access->addresses[first], bytes = access->bytes, strays = 0, expected = start;
    if ((uint64_t)access->global_lanes >> end || start & (bytes - 1) || bytes > SECTOR_BYTES ||
        access->addresses[end - 1] - start != (end - 1 - first) * bytes)
        return false;
    for (size_t lane = first; lane < end; lane++, expected += bytes)
        strays |= access->addresses[lane] ^ expected;
    return !strays;
}

static size_t add_stretch(const struct access *access, const struct address_space *memory, struct touched_line *lines)
{
    size_t count = 0;
    uint64_t address = access->addresses[lowest_bit(access->global_lanes)];
    for (uint32_t left = count_bits(access->global_lanes) * access->bytes, bytes = 0; left; left -= bytes) {
        bytes = coalesce_stretch(memory, address, left, &lines[count]);
        lines[count].pieces = bytes >> lowest_bit(access->bytes);
        count += address_is_mapped(memory, address);
        address += bytes;
    }
    return count;
}

size_t coalesce(const struct access *access, const struct address_space *memory, uint64_t local_base,
                struct touched_line lines[MAX_TOUCHED_LINES])
{
    if (access->global_lanes && !access->local_lanes && is_stretch(access))
        return add_stretch(access, memory, lines);
    struct line_set set = {lines};
    add_global_lanes(&set, access, memory);
    FOR_EACH_BIT(lane, access->local_lanes)
        for (unsigned done = 0; done < access->bytes; done += BANK_BYTES) {
            uint64_t offset = (uint32_t)access->addresses[lane] + (uint64_t)done;
            uint64_t address = local_base + offset / BANK_BYTES * LINE_BYTES + lane * BANK_BYTES + offset % BANK_BYTES;
            mark(find_or_add(&set, address / LINE_BYTES, true), address, MIN(access->bytes, BANK_BYTES));
        }
    return set.count;
}

size_t coalesce_rounds(const struct access *rounds, unsigned count, const struct address_space *memory,
                       struct touched_line lines[MAX_TOUCHED_LINES])
{
    struct line_set set = {lines};
    for (unsigned i = 0; i < count && set.count + WARP_SIZE <= MAX_TOUCHED_LINES; i++)
        add_global_lanes(&set, &rounds[i], memory);
    return set.count;
}

uint32_t coalesce_stretch(const struct address_space *memory, uint64_t address, uint32_t bytes,
                          struct touched_line *touched)
{
    uint64_t start = address % LINE_BYTES, end = MIN(LINE_BYTES, start + bytes);
    *touched =
        (struct touched_line){address_is_mapped(memory, address) ? address_physical(memory, address) / LINE_BYTES : 0};
    for (uint64_t first = 0; first < end; first += SECTOR_BYTES)
        touched->bytes[first / SECTOR_BYTES] = (uint32_t)(low_bits(end - first) & ~low_bits(start - MIN(start, first)));
    return (uint32_t)(end - start);
}

/* An element wider than a bank takes a group of neighbouring banks, and so conflicts as a whole. */
static struct bank_passes count_passes_of(const struct access *access, uint32_t lanes, unsigned banks, bool is_atomic)
{
    unsigned element_bytes = MAX(access->bytes, BANK_BYTES), row_bytes = banks * BANK_BYTES;
    unsigned groups = MAX(row_bytes / element_bytes, 1), distinct = 0, deepest = 0, shift = lowest_bit(element_bytes);
    uint32_t elements[WARP_SIZE], lanes_in_group[MAX_BANKS], previous = 0;
    uint8_t depth[MAX_BANKS] = {0};
    FOR_EACH_BIT(lane, lanes) {
        uint32_t element = elements[lane] = (uint32_t)access->addresses[lane] >> shift;
        if (distinct && element == previous && !is_atomic)
            continue;
        previous = element;
        unsigned group = is_power_of_two(groups) ? element & (groups - 1) : element % groups;
        uint32_t earlier = depth[group] ? lanes_in_group[group] : 0;
        bool is_new = true;
        FOR_EACH_BIT(other, is_atomic ? 0 : earlier)
            is_new &= elements[other] != element;
        if (!is_new)
            continue;
        lanes_in_group[group] = earlier | lane_bits[lane];
        distinct++;
        depth[group]++;
        deepest = MAX(deepest, depth[group]);
    }
    unsigned passes_each = (element_bytes + row_bytes - 1) / row_bytes;
    return (struct bank_passes){deepest * passes_each, (distinct + groups - 1) / groups * passes_each};
}

/* The bits in which some of the addresses differ from the first. */
static uint32_t varying_bits(const uint64_t *addresses, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= addresses[i] ^ addresses[0];
    return (uint32_t)varying;
}

/* Within one row of the banks, different addresses are in different banks. */
static bool lie_in_one_row(const struct access *access, unsigned first, unsigned count, unsigned banks)
{
    unsigned row_bytes = banks * BANK_BYTES;
    return varying_bits(&access->addresses[first], count) < row_bytes && is_power_of_two(row_bytes) &&
           access->bytes <= row_bytes;
}

ALWAYS_INLINE bool lanes_pair_up(const struct access *access, unsigned distance)
{
    if (access->shared_lanes == ALL_LANES) {
        uint64_t differences = 0;
        for (unsigned lane = 0; lane < WARP_SIZE; lane += 2 * distance)
            for (unsigned i = lane; i < lane + distance; i++)
                differences |= access->addresses[i] ^ access->addresses[i + distance];
        return !differences;
    }
    FOR_EACH_BIT(lane, access->shared_lanes)
        if (access->shared_lanes >> (lane ^ distance) & 1 &&
            access->addresses[lane] != access->addresses[lane ^ distance])
            return false;
    return true;
}

/* Wide elements go a half or a quarter of a warp at a time; twice as many lanes load at once if they do so in pairs. */
struct bank_passes count_bank_passes(const struct access *access, unsigned banks, enum timing_class kind)
{
    unsigned at_once = WARP_SIZE * BANK_BYTES / MAX(access->bytes, BANK_BYTES);
    if (at_once < WARP_SIZE && kind == TIMING_LOAD && (lanes_pair_up(access, 1) || lanes_pair_up(access, 2)))
        at_once *= 2;
    struct bank_passes all = {0, 0};
    for (unsigned first = 0; first < WARP_SIZE; first += at_once) {
        uint32_t lanes = access->shared_lanes & (uint32_t)(low_bits(at_once) << first);
        struct bank_passes part = kind != TIMING_ATOMIC && lie_in_one_row(access, first, at_once, banks)
                                      ? (struct bank_passes){lanes != 0, lanes != 0}
                                      : count_passes_of(access, lanes, banks, kind == TIMING_ATOMIC);
        all = (struct bank_passes){all.needed + part.needed, all.least + part.least};
    }
    return all;
}
