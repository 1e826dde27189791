/* The state that the files of this folder share. registrations.c keeps the table, program_pages.c reaches the program,
 * page_cache.c fetches pages for kernels, and write_back.c sends back what they write. */
#pragma once

#include "base/list.h"
#include "device/memory/registered/registrations.h"

#include <pthread.h>
#include <sys/uio.h>

/* The most bytes that are gathered for one system call. */
enum { BATCH_BYTES = SCATTER_BYTES };

/* Writes that will go to a process together. */
struct write_batch {
    struct iovec pieces[SCATTER_PIECES]; /* by the program's addresses */
    size_t count, bytes;
    uint8_t data[BATCH_BYTES]; /* of the pieces, end to end */
};

/* All that a process has registered. */
struct registrations {
    struct registered_memory for_kernels; /* what the executor calls */
    const struct memory *memory;
    LIST(struct registration *) by_address;
    uint64_t lowest, highest_end; /* of all that there have been */

    /* The way to the program. With neither a file nor a guest, as when memory is loaded from a file, the caches are all
     * there is. */
    int program_file; /* or -1 */
    pid_t process_id; /* of that file's process */
    struct scatter_channel scatter;
    struct guest_memory guest;

    /* A page that was fetched in an earlier epoch is fetched again. */
    _Atomic uint64_t epoch;
    uint64_t flushed_epoch; /* no thread is using a page that was fetched before it */
    _Atomic bool is_in_use; /* since then */

    pthread_mutex_t lock;           /* over the rest, the registrations' `clean_copy`, and changes to the epoch */
    pthread_cond_t has_fetched;     /* a thread has finished reading pages without the lock */
    struct writer *_Atomic writers; /* a chain that only grows, and so is read without the lock */
    bool has_failed;                /* a write has found its page unmapped */
    struct write_batch batch;
    uint64_t fetched[BATCH_BYTES / sizeof(uint64_t)]; /* the program's pages, on their way to be merged */
};

/* Whether the device has a way to the program's pages. */
static inline bool registrations_have_program(const struct registrations *registrations)
{
    return registrations->guest.access || registrations->program_file >= 0;
}

/* The index of the first registration that ends after an address, or else the number of registrations. */
static inline size_t registrations_search(const struct registrations *registrations, uint64_t address)
{
    size_t low = 0;
    size_t high = registrations->by_address.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct registration *registration = registrations->by_address.items[middle];
        if (registration->start + registration->bytes <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The lowest registration that has some of these bytes, or null. The table may be null. */
static inline struct registration *registrations_find(const struct registrations *registrations, struct stretch range)
{
    if (!registrations)
        return NULL;
    size_t index = registrations_search(registrations, range.start);
    if (index == registrations->by_address.count)
        return NULL;
    struct registration *found = registrations->by_address.items[index];
    return found->start <= range.start || found->start - range.start < range.bytes ? found : NULL;
}

/* The host's address of a registered byte's cached copy. */
static inline uint8_t *cached_on_host(const struct memory *memory, const struct registration *registration,
                                      uint64_t address)
{
    uint64_t cached = registration->cache_address + (address - registration->first_page_address);
    return memory->space.host + (cached - memory->space.base);
}

/* The host's address of what a byte held when it was last read or written. */
static inline uint8_t *clean_copy_at(const struct registration *registration, uint64_t address)
{
    return registration->clean_copy + (address - registration->first_page_address);
}

/* One thread's marks on one page of a cache. */
struct marked_page;

/* The calling thread's marks on the page at an address, which must have been fetched. Null when out of memory. */
struct marked_page *write_back_page(struct registrations *registrations, const struct registration *registration,
                                    uint64_t page_address);

/* Notes that the calling thread is about to write the part of an access that lies in one page. */
void write_back_mark(struct marked_page *page, struct stretch access, enum intent intent);

/* Sends the calling thread's writes to the program. */
void write_back_own(struct registrations *registrations);

/* Sends every thread's writes to the program. None of them may be running. */
void write_back_all(struct registrations *registrations);

/* Drops the writes that have not been sent, when the table is destroyed. */
void write_back_destroy(struct registrations *registrations);

/* The functions by which kernels reach the cache. */
extern const struct registered_memory page_cache_methods;
