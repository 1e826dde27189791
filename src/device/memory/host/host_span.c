#include "device/memory/host/host_span.h"

#include "exec/address_space.h"

#include <errno.h>
#include <sys/mman.h>

#define TIB (1024 * GIB)
#define ZONE_BYTES (TIB / 2)

/* A span takes whole zones of the host's addresses. Each zone has a small marker elsewhere, and whoever maps the marker
 * owns the zone, so all devices in one process of the host agree. */
#define FIRST_MARKER (64 * TIB)
#define MARKER_BYTES (64 * KIB)

/* Where Linux maps nothing unless it is asked to. These avoid a program and its heap (from 85 TiB), its libraries
 * (under 128 TiB, or under 22 TiB if its stack has no limit), and the addresses that the host's own GPU is asked for
 * (32 to 64 TiB). */
static const struct {
    uint64_t start, end;
} quiet_regions[] = {{65 * TIB, 85 * TIB}, {88 * TIB, 120 * TIB}, {22 * TIB, 32 * TIB}};

/* The flags of a mapping that does not count against the host's memory until it is touched. */
enum { UNCOUNTED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

/* Maps at just this address, or fails. A sanitizer, or an old Linux, may take the address for a hint. */
static bool map_exactly(uint64_t address, uint64_t bytes, int protection, int flags, int file, uint64_t file_offset)
{
    void *wanted = (void *)(uintptr_t)address;
    void *mapped = mmap(wanted, bytes, protection, flags, file, (off_t)file_offset);
    if (mapped == wanted || mapped == MAP_FAILED)
        return mapped == wanted;
    munmap(mapped, bytes);
    errno = EEXIST;
    return false;
}

/* The address of the marker of the zone that holds an address. */
static uint64_t marker_of(uint64_t address)
{
    return FIRST_MARKER + address / ZONE_BYTES * MARKER_BYTES;
}

static uint64_t markers_bytes(uint64_t span_bytes)
{
    return ceil_div(span_bytes, ZONE_BYTES) * MARKER_BYTES;
}

/* Linux looks for a mapping in the way before it looks at "ulimit -v", so a refusal for size says that none is. */
static bool is_vacant(uint64_t address, uint64_t bytes)
{
    if (!map_exactly(address, bytes, PROT_NONE, UNCOUNTED | MAP_FIXED_NOREPLACE, -1, 0))
        return errno == ENOMEM;
    munmap((void *)(uintptr_t)address, bytes);
    return true;
}

static bool claim_zones(uint64_t address, uint64_t bytes)
{
    if (!map_exactly(marker_of(address), markers_bytes(bytes), PROT_NONE, UNCOUNTED | MAP_FIXED_NOREPLACE, -1, 0))
        return false;
    if (is_vacant(address, bytes))
        return true;
    munmap((void *)(uintptr_t)marker_of(address), markers_bytes(bytes));
    return false;
}

/* Reserves addresses wherever the host likes; null on failure. They start at a multiple of the page size, so that the
 * host can use huge pages. */
static uint8_t *reserve(uint64_t bytes)
{
    uint8_t *start = mmap(NULL, bytes + PAGE_BYTES, PROT_NONE, UNCOUNTED, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t lead = PAGE_BYTES - (uintptr_t)start % PAGE_BYTES;
    munmap(start, lead);
    if (lead < PAGE_BYTES)
        munmap(start + lead + bytes, PAGE_BYTES - lead);
    return start + lead;
}

bool host_span_claim(struct host_span *span, uint64_t bytes, bool may_reserve)
{
    for (size_t i = 0; i < COUNT_OF(quiet_regions); i++)
        for (uint64_t address = quiet_regions[i].start; address + bytes <= quiet_regions[i].end; address += ZONE_BYTES)
            if (claim_zones(address, bytes)) {
                *span = (struct host_span){.start = (uint8_t *)(uintptr_t)address, .bytes = bytes};
                return true;
            }
    *span = (struct host_span){.start = may_reserve ? reserve(bytes) : NULL, .bytes = bytes, .is_reserved = true};
    return span->start;
}

void host_span_release(struct host_span *span)
{
    if (span->start && span->is_reserved)
        munmap(span->start, span->bytes);
    else if (span->start)
        munmap((void *)(uintptr_t)marker_of((uintptr_t)span->start), markers_bytes(span->bytes));
    span->start = NULL;
}

static bool map_piece(const struct host_span *span, uint64_t offset, uint64_t bytes, int flags, int file,
                      uint64_t file_offset)
{
    flags |= span->is_reserved ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    if (!map_exactly((uintptr_t)span->start + offset, bytes, PROT_READ | PROT_WRITE, flags, file, file_offset))
        return false;
    madvise(span->start + offset, bytes, MADV_DONTDUMP);
    madvise(span->start + offset, bytes, MADV_NOHUGEPAGE);
    return true;
}

bool host_span_map(const struct host_span *span, uint64_t offset, uint64_t bytes)
{
    return map_piece(span, offset, bytes, UNCOUNTED, -1, 0);
}

bool host_span_map_file(const struct host_span *span, uint64_t offset, uint64_t bytes, int file, uint64_t file_offset)
{
    return map_piece(span, offset, bytes, MAP_SHARED | MAP_NORESERVE, file, file_offset);
}

void host_span_unmap(const struct host_span *span, uint64_t offset, uint64_t bytes)
{
    if (!bytes)
        return;
    if (span->is_reserved)
        map_exactly((uintptr_t)span->start + offset, bytes, PROT_NONE, UNCOUNTED | MAP_FIXED, -1, 0);
    else
        munmap(span->start + offset, bytes);
}
