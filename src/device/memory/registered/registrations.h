/* Registered host memory: pages of the program's own that it has passed to cudaHostRegister. They stay just as they
 * are, whatever else they hold and whoever else maps them. The device reads and writes them from outside, as DMA does:
 * through the process's memory file under `heddle run`, and through the bus in a guest. It writes no byte that a copy
 * or a kernel has not written.
 *
 * Copies go straight to the program. Kernels work on a cache of those pages (page_cache.c). A process's memory owns its
 * registrations. */
#pragma once

#include "device/memory/memory.h"
#include "protocol/scatter/scatter.h"

#include <sys/types.h>

struct archive;

/* As on a real GPU, a kernel can reach all of each page that a registration has part of. */
enum { REGISTERED_PAGE_BYTES = 4096 };

/* The cache of a registration is an allocation of this kind. */
enum { REGISTERED_CACHE_KIND = MEMORY_STAGING | MEMORY_MODULE };

/* What one call of cudaHostRegister has registered. */
struct registration {
    uint64_t start, bytes; /* by the program's addresses */
    bool is_read_only;

    uint64_t first_page_address, page_count; /* of the pages that it has part of */
    uint64_t cache_address;                  /* of the cached copy of those pages, in the process's own GPU memory */
    uint64_t *system_addresses;              /* of each page, on a guest's bus; else null */

    /* Kept by page_cache.c. */
    _Atomic uint64_t *fetched_at; /* the epoch in which each page was last read, or 0 */
    uint8_t *clean_copy; /* of pages that kernels write: what the program had when they were last read or sent */
    _Atomic uint64_t *copied_at; /* the epoch in which each page's clean copy was made, or 0 */
};

/* The way to the program */

/* A guest's memory, by its physical addresses. */
struct guest_memory {
    /* Reads or writes bytes, on any thread. False for a bad address. */
    bool (*access)(void *guest, uint64_t address, void *data, size_t bytes, bool writes);
    void *guest;
};

/* Lets the device reach the program through a descriptor of its memory, such as /proc/self/mem gives, and through
 * a scatter channel if there is one. It takes both over. The process's id is 0 if it is not known. */
void memory_borrow_program(struct memory *memory, int file, pid_t process_id, struct scatter_channel scatter);

/* Lets the device reach the program in a guest's memory. False when out of memory. */
bool memory_connect_guest(struct memory *memory, struct guest_memory guest);

/* Cuts every registration off from a guest's program, whose pages may be another's from here on. */
void memory_disconnect_guest(struct memory *memory);

/* Whether the device has a way to the program's pages. */
bool memory_has_program(const struct memory *memory);

/* The table */

/* Adds a registration, and gives its serial number. */
enum status memory_register(struct memory *memory, struct stretch range, bool is_read_only, uint64_t *serial);

/* Removes the registration that starts at an address, once what kernels wrote there has reached the program. */
enum status memory_unregister(struct memory *memory, uint64_t start);

/* Says where `count` of a registration's pages lie in a guest's memory, from its page `first` on. A count of 0 says
 * that none of its pages does any more. */
enum status memory_place_registration(struct memory *memory, uint64_t start, uint64_t first, const uint64_t *addresses,
                                      size_t count, bool is_writable);

/* The registration that holds a byte, or null. */
const struct registration *registration_at(const struct memory *memory, uint64_t address);

/* The registration that holds all of these bytes, or null. */
const struct registration *registration_holding(const struct memory *memory, struct stretch range);

/* Is shown one registration. */
typedef void registration_visitor(void *closure, struct registration *registration);

/* Calls a function for each registration, lowest first. The table may be null. */
void registrations_visit(const struct registrations *registrations, registration_visitor *visit, void *closure);

/* From the start of the lowest registration to the end of the highest that there has been; empty if there is none. */
struct stretch registrations_extent(const struct memory *memory);

/* Saves or loads the registrations. It must follow `memory_archive`, which has their caches. */
void registrations_archive(struct archive *archive, struct memory *memory);

/* The program's pages. Each of these is false if the program has unmapped them. */

/* Moves bytes between `data` and a registration's pages, at once. */
bool registration_transfer(const struct memory *memory, const struct registration *registration, struct stretch range,
                           void *data, bool writes);

/* Writes bytes to a registration's pages, at once or by the next `registration_flush_writes`, in no order. Many small
 * writes cost far less so. One thread at a time may call it, and it may fail for an earlier write. */
bool registration_write(const struct memory *memory, const struct registration *registration, struct stretch range,
                        void *data);

/* Completes the writes that `registration_write` has held back. One thread at a time may call it. */
bool registration_flush_writes(const struct memory *memory);

/* The kernels' cache */

/* Sends all that kernels have written to the program, and makes them read its pages anew. False if it had unmapped
 * some. No thread of an engine may be running. */
bool registered_cache_flush(struct memory *memory);

/* Reads all registered pages into the cache, so that they are saved with it. No thread of an engine may be running. */
void registered_cache_fill(struct memory *memory);
