/* Sends what kernels have written in the cache of registered memory back to the program. A byte is marked before it is
 * written, and only the thread that writes it knows when that is done. So each of an engine's threads has marks of its
 * own. */
#include "base/list.h"
#include "device/memory/registered/state.h"

#include <string.h>

/* A line is as many bytes as a mask has bits. A page has no more lines than that. */
enum { MASK_BYTES = 64, PAGE_LINES = REGISTERED_PAGE_BYTES / MASK_BYTES };

enum { BUCKETS = 1 << 14 };

struct marked_page {
    struct writer *writer;
    const struct registration *registration;
    uint64_t address; /* the program's */
    struct marked_page *next_in_bucket, *next_unsent;
    uint64_t lines;              /* those with marks that have not been sent */
    uint64_t stored[PAGE_LINES]; /* bytes that are sent, whatever they hold */
    uint64_t
        maybe_changed[PAGE_LINES]; /* bytes that are sent only if they have changed, so that a poll writes nothing */
    uint64_t joined[PAGE_LINES];   /* bytes that are in one atomic's word with the byte before */
};

/* The marks of one of an engine's threads. */
struct writer {
    pthread_t thread;
    struct writer *next;
    LIST(struct marked_page *) pages;
    struct marked_page *first_unsent;
    struct marked_page *buckets[BUCKETS]; /* a hash table of the pages */
};

/* Marking */

/* The calling thread's writer, or null if it has never written. */
static struct writer *own_writer(const struct registrations *registrations)
{
    pthread_t self = pthread_self();
    struct writer *writer = registrations->writers;
    while (writer && !pthread_equal(writer->thread, self))
        writer = writer->next;
    return writer;
}

/* Null when out of memory. */
static struct writer *add_writer(struct registrations *registrations)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->thread = pthread_self();
    pthread_mutex_lock(&registrations->lock);
    writer->next = registrations->writers;
    registrations->writers = writer;
    pthread_mutex_unlock(&registrations->lock);
    return writer;
}

static struct marked_page **bucket_of(struct writer *writer, uint64_t address)
{
    uint64_t page = address / REGISTERED_PAGE_BYTES;
    return &writer->buckets[(page + page / BUCKETS) % BUCKETS];
}

static struct marked_page *find_page(struct writer *writer, const struct registration *registration, uint64_t address)
{
    struct marked_page *page = *bucket_of(writer, address);
    while (page && (page->address != address || page->registration != registration))
        page = page->next_in_bucket;
    return page;
}

/* Null when out of memory. */
static struct marked_page *add_page(struct writer *writer, const struct registration *registration, uint64_t address)
{
    struct marked_page *page = calloc(1, sizeof *page);
    if (!page || !LIST_APPEND(&writer->pages, page)) {
        free(page);
        return NULL;
    }
    page->writer = writer;
    page->registration = registration;
    page->address = address;
    page->next_in_bucket = *bucket_of(writer, address);
    *bucket_of(writer, address) = page;
    return page;
}

/* Makes a page's clean copy, unless that has been done since the last flush. No thread has written it until then. */
static void keep_clean_copy(struct registrations *registrations, const struct registration *registration,
                            uint64_t address)
{
    _Atomic uint64_t *copied_at =
        &registration->copied_at[(address - registration->first_page_address) / REGISTERED_PAGE_BYTES];
    pthread_mutex_lock(&registrations->lock);
    if (*copied_at < registrations->flushed_epoch) {
        memcpy(clean_copy_at(registration, address), cached_on_host(registrations->memory, registration, address),
               REGISTERED_PAGE_BYTES);
        *copied_at = registrations->epoch;
    }
    pthread_mutex_unlock(&registrations->lock);
}

struct marked_page *write_back_page(struct registrations *registrations, const struct registration *registration,
                                    uint64_t page_address)
{
    struct writer *writer = own_writer(registrations) ?: add_writer(registrations);
    if (!writer)
        return NULL;
    struct marked_page *page = find_page(writer, registration, page_address);
    if (page)
        return page;
    keep_clean_copy(registrations, registration, page_address);
    return add_page(writer, registration, page_address);
}

void write_back_mark(struct marked_page *page, struct stretch access, enum intent intent)
{
    if (!page->lines) {
        page->next_unsent = page->writer->first_unsent;
        page->writer->first_unsent = page;
    }
    uint64_t start = MAX(access.start, page->address) - page->address;
    uint64_t end = MIN(access.start + access.bytes - page->address, REGISTERED_PAGE_BYTES);
    for (uint64_t at = start, count = 0; at < end; at += count) {
        count = MIN(end - at, MASK_BYTES - at % MASK_BYTES);
        uint64_t line = at / MASK_BYTES;
        uint64_t bytes = low_bits(count) << at % MASK_BYTES;
        page->lines |= bit_at(line);
        if (intent == INTENT_WRITE) {
            page->stored[line] |= bytes;
            continue;
        }
        page->maybe_changed[line] |= bytes;
        if (access.bytes <= MAX_ATOMIC_BYTES)
            page->joined[line] |= bytes & bytes << 1;
    }
}

/* Sending. The lock must be held, unless no thread runs. */

/* A line of a cache at one moment. Other threads may be writing it, so it is read in whole words. */
union line {
    uint64_t words[MASK_BYTES / sizeof(uint64_t)];
    uint8_t bytes[MASK_BYTES];
};

static union line read_line(const struct registrations *registrations, const struct marked_page *page, uint64_t line)
{
    const uint64_t *own = (const uint64_t *)(void *)cached_on_host(registrations->memory, page->registration,
                                                                   page->address + line * MASK_BYTES);
    union line copy;
    for (size_t i = 0; i < COUNT_OF(copy.words); i++)
        copy.words[i] = __atomic_load_n(&own[i], __ATOMIC_RELAXED);
    return copy;
}

static void send_run(struct registrations *registrations, const struct marked_page *page, struct stretch run,
                     uint8_t *data)
{
    if (!registration_write(registrations->memory, page->registration, run, data))
        registrations->has_failed = true;
}

/* Sends the bytes of a line that a mask has, a run of them at a time. */
static void send_bytes(struct registrations *registrations, const struct marked_page *page, uint64_t line,
                       union line *contents, uint64_t mask)
{
    while (mask) {
        unsigned start = lowest_bit(mask);
        unsigned count = mask == UINT64_MAX ? MASK_BYTES : lowest_bit(~(mask >> start));
        struct stretch run = {.start = page->address + line * MASK_BYTES + start, .bytes = count};
        memcpy(clean_copy_at(page->registration, run.start), contents->bytes + start, count);
        send_run(registrations, page, run, contents->bytes + start);
        mask &= ~(low_bits(count) << start);
    }
}

/* The bytes of a line that may have changed and have, and the rest of each atomic's word that has one. */
static uint64_t find_changes(const struct marked_page *page, uint64_t line, const union line *contents)
{
    const uint8_t *clean = clean_copy_at(page->registration, page->address + line * MASK_BYTES);
    uint64_t changed = 0, joined = page->joined[line];
    FOR_EACH_BIT(byte, page->maybe_changed[line])
        changed |= (uint64_t)(contents->bytes[byte] != clean[byte]) << byte;
    for (unsigned step = 1; step < MAX_ATOMIC_BYTES; step++)
        changed |= (changed << 1 & joined) | (changed & joined) >> 1;
    return changed;
}

static void send_stores(struct registrations *registrations, struct marked_page *page)
{
    FOR_EACH_BIT(line, page->lines) {
        union line contents = read_line(registrations, page, line);
        send_bytes(registrations, page, line, &contents, page->stored[line]);
        page->stored[line] = 0;
    }
}

static void send_changes(struct registrations *registrations, struct marked_page *page)
{
    FOR_EACH_BIT(line, page->lines) {
        if (!page->maybe_changed[line])
            continue;
        union line contents = read_line(registrations, page, line);
        send_bytes(registrations, page, line, &contents, find_changes(page, line, &contents));
        page->maybe_changed[line] = 0;
        page->joined[line] = 0;
    }
}

/* No fence lies between these writes, so they may go in any order. Atomics go last, as one may be a flag. */
static void send_pages(struct registrations *registrations, struct writer *writer)
{
    for (struct marked_page *page = writer->first_unsent; page; page = page->next_unsent)
        send_stores(registrations, page);
    for (struct marked_page *page = writer->first_unsent; page; page = page->next_unsent) {
        send_changes(registrations, page);
        page->lines = 0;
    }
    writer->first_unsent = NULL;
    if (!registration_flush_writes(registrations->memory))
        registrations->has_failed = true;
}

void write_back_own(struct registrations *registrations)
{
    struct writer *writer = own_writer(registrations);
    if (!writer || !writer->first_unsent)
        return;
    pthread_mutex_lock(&registrations->lock);
    send_pages(registrations, writer);
    pthread_mutex_unlock(&registrations->lock);
}

/* Takes over the stores of later writers to the same pages, so that neighbouring bytes go as one run. */
static void gather_stores(struct writer *writer)
{
    for (struct marked_page *page = writer->first_unsent; page; page = page->next_unsent)
        for (struct writer *other = writer->next; other; other = other->next) {
            struct marked_page *theirs = find_page(other, page->registration, page->address);
            if (!theirs)
                continue;
            page->lines |= theirs->lines;
            FOR_EACH_BIT(line, theirs->lines) {
                page->stored[line] |= theirs->stored[line];
                theirs->stored[line] = 0;
            }
        }
}

/* Sends each page that has been stored to throughout in one piece. Its clean copy is left behind, so no thread may use
 * the page again before a flush. */
static void send_whole_pages(struct registrations *registrations, const struct writer *writer)
{
    for (struct marked_page *page = writer->first_unsent; page; page = page->next_unsent) {
        uint64_t in_every_line = UINT64_MAX;
        for (size_t line = 0; line < PAGE_LINES; line++)
            in_every_line &= page->stored[line];
        if (in_every_line != UINT64_MAX)
            continue;
        send_run(registrations, page, (struct stretch){.start = page->address, .bytes = REGISTERED_PAGE_BYTES},
                 cached_on_host(registrations->memory, page->registration, page->address));
        page->lines = 0;
    }
}

static void forget_pages(struct writer *writer)
{
    FOR_EACH_ITEM(page, &writer->pages) {
        *bucket_of(writer, (*page)->address) = NULL;
        free(*page);
    }
    writer->pages.count = 0;
}

void write_back_all(struct registrations *registrations)
{
    for (struct writer *writer = registrations->writers; writer; writer = writer->next) {
        gather_stores(writer);
        send_whole_pages(registrations, writer);
        send_pages(registrations, writer);
        forget_pages(writer);
    }
}

void write_back_destroy(struct registrations *registrations)
{
    for (struct writer *writer = registrations->writers, *next = NULL; writer; writer = next) {
        next = writer->next;
        forget_pages(writer);
        free(writer->pages.items);
        free(writer);
    }
}
