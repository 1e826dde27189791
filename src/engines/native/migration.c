/* Moves a context's pages when its kernels change sides. */
#include "base/host/page_map.h"
#include "device/memory/pages.h"
#include "engines/native/digest.h"
#include "engines/native/twin_state.h"

#include <stdlib.h>
#include <string.h>

/* So few are moved sooner than they are digested. */
enum { FEW_PAGES = 4 };

#define FOR_EACH_PAGE(index, page, twin)                                                                      \
    for (uint32_t *item_ = (twin)->listed, index = 0; item_ < (twin)->listed + (twin)->listed_count; item_++) \
        for (struct twin_page *page = &(twin)->pages[index = *item_]; page; page = NULL)

static uint8_t *host_page(const struct twin *twin, uint64_t index)
{
    return twin_host(twin, twin_address(twin, index));
}

static bool is_untouched(const struct twin *twin, uint64_t index)
{
    return twin_is_device_page(twin, index) && !page_has_had_aliases(twin->memory, index) &&
           !may_hold_data(twin->page_map, host_page(twin, index), PAGE_BYTES);
}

static uint64_t hosts_digest(const struct twin *twin, uint64_t index)
{
    return is_untouched(twin, index) ? 0 : digest_on_host(twin->pages[index].as_sent ?: host_page(twin, index));
}

static bool read_page(struct twin *twin, uint64_t index, uint8_t *to, uint64_t bytes)
{
    return CARD_CALL(twin->card, cuMemcpyDtoH, to, twin_address(twin, index), bytes);
}

static bool survey_some(struct twin *twin, const uint32_t *indices, size_t count)
{
    uint64_t digests[MOST_DIGESTS];
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++) {
        struct twin_page *page = &twin->pages[indices[i]];
        page->digest = page->has_digest ? page->digest : hosts_digest(twin, indices[i]);
        page->has_digest = true;
        digests[i] = twin_address(twin, indices[i]);
    }
    if (!digest_on_card(twin->card, digests, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct twin_page *page = &twin->pages[indices[i]];
        page->may_differ = page->digest != digests[i];
        page->digest = digests[i];
    }
    return true;
}

/* Clears `may_differ` where the card has what the host has. A page that is left with a digest has the card's. */
static void survey(struct twin *twin)
{
    uint32_t indices[MOST_DIGESTS];
    size_t left = 0, count = 0;
    FOR_EACH_PAGE(index, page, twin)
        left += page->may_differ;
    bool is_worthwhile = left > FEW_PAGES;
    FOR_EACH_PAGE(index, page, twin) {
        if (!page->may_differ)
            continue;
        indices[count++] = index;
        if (--left && count < MOST_DIGESTS)
            continue;
        is_worthwhile = is_worthwhile && survey_some(twin, indices, count);
        for (size_t i = 0; i < count && !is_worthwhile; i++)
            twin->pages[indices[i]].has_digest = false;
        count = 0;
    }
}

void twin_to_host(struct twin *twin)
{
    if (!twin || twin->is_on_host)
        return;
    FOR_EACH_PAGE(index, page, twin)
        page->may_differ = page->current == SIDE_CARD;
    survey(twin);
    FOR_EACH_PAGE(index, page, twin) {
        if (page->may_differ)
            twin_require(twin, read_page(twin, index, host_page(twin, index), PAGE_BYTES));
        page->current = SIDE_HOST;
    }
    twin->is_on_card = false;
    twin->is_on_host = true;
}

static void find_shown_pages(struct twin *twin)
{
    FOR_EACH_PAGE(index, page, twin)
        page->shown_bytes = 0;
    for (const struct range *range = twin->memory->host_ranges.first; range; range = range->after) {
        if (!range->in_use || !(range->kind & (MEMORY_PINNED | MEMORY_MANAGED)))
            continue;
        uint64_t end = range->start + range->bytes;
        for (uint64_t index = (range->start - twin->base) / PAGE_BYTES; twin_address(twin, index) < end; index++)
            twin->pages[index].shown_bytes = (uint32_t)MIN(end - twin_address(twin, index), PAGE_BYTES);
    }
}

static void unmap_page(struct twin *twin, uint64_t index)
{
    struct twin_page *page = &twin->pages[index];
    if (page->is_mapped && card_enter(twin->card))
        twin->card->cuMemUnmap(twin_address(twin, index), PAGE_BYTES);
    free(page->as_sent);
    *page = (struct twin_page){.is_listed = twin->memory->space.pages[index]};
}

static void unmap_unused_pages(struct twin *twin)
{
    size_t kept = 0;
    FOR_EACH_PAGE(index, page, twin)
        if (twin->memory->space.pages[index])
            twin->listed[kept++] = index;
        else
            unmap_page(twin, index);
    twin->listed_count = kept;
}

/* A process that does not fit leaves the card to others, until it has freed something. */
static bool withdraw(struct twin *twin)
{
    twin->too_many_pages = twin->card->status == STATUS_OUT_OF_MEMORY ? twin->listed_count : 0;
    twin_to_host(twin);
    FOR_EACH_PAGE(index, page, twin)
        unmap_page(twin, index);
    return false;
}

static bool map_page(struct twin *twin, uint64_t index)
{
    struct card *card = twin->card;
    struct twin_page *page = &twin->pages[index];
    if (index * PAGE_BYTES >= twin->reserved_bytes)
        return error_set(&card->failure, "it gives this process too few addresses");
    return page->is_mapped = card_map(card, twin_address(twin, index), PAGE_BYTES);
}

static bool send_device_page(struct twin *twin, uint64_t index)
{
    uint64_t address = twin_address(twin, index);
    if (!twin->pages[index].may_differ)
        return true;
    return is_untouched(twin, index) ? CARD_CALL(twin->card, cuMemsetD8, address, 0, PAGE_BYTES)
                                     : CARD_CALL(twin->card, cuMemcpyHtoD, address, host_page(twin, index), PAGE_BYTES);
}

/* The program may be writing the page meanwhile, so what is sent is a copy. */
static bool send_shown_page(struct twin *twin, uint64_t index)
{
    struct twin_page *page = &twin->pages[index];
    uint64_t bytes = page->as_sent ? page->shown_bytes : PAGE_BYTES;
    if (page->as_sent && memcmp(page->as_sent, host_page(twin, index), bytes) == 0)
        return true;
    if (!page->as_sent && !(page->as_sent = calloc(1, PAGE_BYTES)))
        return error_set(&twin->card->failure, "the host is out of memory");
    memcpy(page->as_sent, host_page(twin, index), page->shown_bytes);
    page->has_digest = false;
    return CARD_CALL(twin->card, cuMemcpyHtoD, twin_address(twin, index), page->as_sent, bytes);
}

static void find_pages_changed_on_host(struct twin *twin)
{
#pragma omp parallel for schedule(dynamic) if (twin->listed_count > FEW_PAGES && twin->is_on_host)
    for (size_t i = 0; i < twin->listed_count; i++) {
        struct twin_page *page = &twin->pages[twin->listed[i]];
        page->may_differ = page->current == SIDE_HOST && twin_is_device_page(twin, twin->listed[i]);
        if (!page->may_differ || !page->has_digest)
            continue;
        uint64_t cards = page->digest;
        page->digest = hosts_digest(twin, twin->listed[i]);
        page->may_differ = page->digest != cards;
    }
}

static bool send_pages(struct twin *twin, bool is_trial)
{
    if (!twin->is_on_card)
        find_pages_changed_on_host(twin);
    FOR_EACH_PAGE(index, page, twin) {
        bool is_sent = page->shown_bytes
                           ? send_shown_page(twin, index)
                           : twin->is_on_card || !twin_is_device_page(twin, index) || send_device_page(twin, index);
        if (!is_sent) {
            card_abandon(twin->card, NULL);
            return false;
        }
    }
    FOR_EACH_PAGE(index, page, twin)
        page->current = twin_is_device_page(twin, index) && !is_trial ? SIDE_CARD : SIDE_HOST;
    twin->is_on_card = !is_trial;
    twin->is_on_host = is_trial;
    return true;
}

bool twin_to_card(struct twin *twin, bool is_trial)
{
    bool shows = twin_shows_host_memory(twin);
    if (twin->is_on_card && !shows)
        return true;
    unmap_unused_pages(twin);
    if (twin->too_many_pages && twin->listed_count >= twin->too_many_pages)
        return error_set(&twin->card->failure, "it has run out before");
    card_scratch(twin->card);
    if (twin->shows_host_memory)
        find_shown_pages(twin);
    FOR_EACH_PAGE(index, page, twin)
        if (!page->is_mapped && (page->shown_bytes || twin_is_device_page(twin, index)) && !map_page(twin, index))
            return withdraw(twin);
    return send_pages(twin, is_trial);
}

/* Only the bytes that the kernel has changed are written, since the program may have changed their neighbours. */
static void merge(uint8_t *host, const uint8_t *before, const uint8_t *after, uint64_t bytes)
{
    enum { BLOCK_BYTES = 256 };
    for (uint64_t block = 0; block < bytes; block += BLOCK_BYTES) {
        if (memcmp(before + block, after + block, BLOCK_BYTES) == 0)
            continue;
        for (uint64_t i = block; i < block + BLOCK_BYTES; i++)
            if (before[i] != after[i])
                ((volatile uint8_t *)host)[i] = after[i];
    }
}

void twin_merge_shown_pages(struct twin *twin)
{
    if (!twin->shows_host_memory || !twin->memory->program_visible_count)
        return;
    FOR_EACH_PAGE(index, page, twin)
        page->may_differ = page->shown_bytes && twin->memory->space.pages[index];
    survey(twin);
    FOR_EACH_PAGE(index, page, twin) {
        if (!page->may_differ || !twin_require(twin, read_page(twin, index, twin->buffer, page->shown_bytes)))
            continue;
        merge(host_page(twin, index), page->as_sent, twin->buffer, page->shown_bytes);
        memcpy(page->as_sent, twin->buffer, page->shown_bytes);
    }
}

void twin_show_differences(struct twin *twin, page_viewer *view, void *listener)
{
    FOR_EACH_PAGE(index, page, twin) {
        page->may_differ = page->is_mapped && twin->memory->space.pages[index];
        page->has_digest = false;
        free(page->as_sent);
        page->as_sent = NULL;
    }
    survey(twin);
    FOR_EACH_PAGE(index, page, twin)
        if (page->may_differ && read_page(twin, index, twin->buffer, PAGE_BYTES))
            view(listener, twin_address(twin, index), twin->buffer);
}
