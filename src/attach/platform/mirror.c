#include "device/mirror.h"

#include "base/list.h"

#include <sys/mman.h>

enum { PIECE_BYTES = 4096 };

struct touch {
    uint64_t physical, bytes;
};

struct mirror {
    uint64_t base, bytes;
    mirror_access *access;
    void *platform;
    uint8_t *agreed; /* by physical address: what both sides held after the last merge */
    struct mirrored_page {
        uint8_t *copy;
        bool is_new; /* the platform still holds what its last owner left */
    } * pages;
    uint64_t pages_used;
    bool has_new_pages, is_paused, lost_a_touch;
    LIST(struct touch) touches;
};

struct mirror *mirror_create(uint64_t base, uint64_t bytes, mirror_access *access, void *platform)
{
    struct mirror *mirror = malloc(sizeof *mirror);
    if (!mirror)
        return NULL;
    *mirror =
        (struct mirror){base,
                        bytes,
                        access,
                        platform,
                        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                        calloc(bytes / PAGE_BYTES, sizeof *mirror->pages)};
    if (mirror->agreed != MAP_FAILED && mirror->pages)
        return mirror;
    mirror_destroy(mirror);
    return NULL;
}

void mirror_destroy(struct mirror *mirror)
{
    if (!mirror)
        return;
    if (mirror->agreed != MAP_FAILED)
        munmap(mirror->agreed, mirror->bytes);
    free(mirror->pages);
    free(mirror->touches.items);
    free(mirror);
}

void mirror_place_page(struct mirror *mirror, uint32_t page, uint8_t *copy)
{
    if (!mirror)
        return;
    struct mirrored_page *placed = &mirror->pages[page];
    placed->is_new = copy && (placed->is_new || !placed->copy);
    placed->copy = copy;
    mirror->has_new_pages |= placed->is_new;
    mirror->pages_used = MAX(mirror->pages_used, page + 1);
    if (!copy)
        madvise(mirror->agreed + page * PAGE_BYTES, PAGE_BYTES, MADV_DONTNEED);
}

/* Zeros are not written over zeros, so that a sparse memory stays sparse. */
static void clear_page(const struct mirror *mirror, uint64_t page)
{
    static const uint8_t zeros[PIECE_BYTES];
    uint8_t theirs[PIECE_BYTES];
    for (uint64_t done = 0; done < PAGE_BYTES; done += PIECE_BYTES) {
        uint64_t address = mirror->base + page * PAGE_BYTES + done;
        if (mirror->access(mirror->platform, false, address, theirs, PIECE_BYTES) &&
            memcmp(theirs, zeros, PIECE_BYTES) != 0)
            mirror->access(mirror->platform, true, address, memset(theirs, 0, PIECE_BYTES), PIECE_BYTES);
    }
}

static void clear_new_pages(struct mirror *mirror)
{
    for (uint64_t page = 0; mirror->has_new_pages && page < mirror->pages_used; page++)
        if (mirror->pages[page].is_new) {
            mirror->pages[page].is_new = false;
            clear_page(mirror, page);
        }
    mirror->has_new_pages = false;
}

static void merge_piece(const struct mirror *mirror, uint8_t *own, uint64_t physical, size_t bytes)
{
    uint8_t theirs[PIECE_BYTES], *agreed = mirror->agreed + physical;
    if (!mirror->access(mirror->platform, false, mirror->base + physical, theirs, bytes))
        return;
    if (memcmp(own, agreed, bytes) != 0) {
        for (size_t i = 0; i < bytes; i++)
            theirs[i] = own[i] != agreed[i] ? own[i] : theirs[i];
        mirror->access(mirror->platform, true, mirror->base + physical, theirs, bytes);
    }
    if (memcmp(theirs, agreed, bytes) != 0) {
        memcpy(agreed, theirs, bytes);
        memcpy(own, theirs, bytes);
    }
}

static void merge(struct mirror *mirror, struct touch touch)
{
    uint64_t page = touch.physical / PAGE_BYTES;
    uint8_t *copy = page < mirror->pages_used ? mirror->pages[page].copy : NULL;
    clear_new_pages(mirror);
    for (uint64_t done = 0; copy && done < touch.bytes; done += PIECE_BYTES)
        merge_piece(mirror, copy + touch.physical % PAGE_BYTES + done, touch.physical + done,
                    MIN(touch.bytes - done, PIECE_BYTES));
}

void mirror_touch(struct mirror *mirror, uint64_t physical, uint64_t bytes, bool may_write)
{
    if (mirror->is_paused)
        return;
    merge(mirror, (struct touch){physical, bytes});
    if (may_write && !LIST_APPEND(&mirror->touches, (struct touch){physical, bytes}))
        mirror->lost_a_touch = true;
}

void mirror_touch_addresses(struct mirror *mirror, const struct address_space *space, uint64_t address, uint64_t bytes)
{
    for (uint64_t end = address + bytes, part = 0; address < end; address += part) {
        part = MIN(end - address, PAGE_BYTES - address % PAGE_BYTES);
        mirror_touch(mirror, address_physical(space, address), part, true);
    }
}

void mirror_flush(struct mirror *mirror, bool forgets)
{
    clear_new_pages(mirror);
    if (mirror->lost_a_touch)
        mirror_merge_all(mirror);
    FOR_EACH_ITEM(touch, &mirror->touches)
        merge(mirror, *touch);
    if (forgets) {
        mirror->touches.count = 0;
        mirror->lost_a_touch = false;
    }
}

void mirror_merge_all(struct mirror *mirror)
{
    for (uint64_t page = 0; page < mirror->pages_used; page++)
        merge(mirror, (struct touch){page * PAGE_BYTES, PAGE_BYTES});
}

void mirror_pause(struct mirror *mirror, bool is_paused)
{
    mirror->is_paused = is_paused;
}
