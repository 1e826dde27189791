/* Memory of the program's own that it has registered. Its pages stay just as they are, whatever else they hold and
 * whoever else maps them. The device reads and writes them from outside, as DMA does: through the process's memory file
 * under `heddle run`, and through the bus in a guest. It writes no byte that a copy or a kernel has not written.
 *
 * Copies go straight to the program. Kernels work on a stand-in (stand_ins.c). */
#pragma once

#include "device/memory/memory.h"

#include <sys/types.h>

struct system_bus;

/* As on a card, a kernel can reach all of each page that a registration has part of. */
enum { REGISTERED_PAGE_BYTES = 4096 };

struct registration {
    uint64_t start, bytes;
    bool is_read_only;

    uint64_t first_page_address, page_count;
    uint64_t stand_in;          /* the address, in the context's own pages, of the copy of those pages */
    uint64_t *system_addresses; /* of each page, in a guest; else null */

    /* Kept by stand_ins.c. */
    uint8_t *agreed;              /* what the program's pages held when they were last read or written */
    _Atomic uint64_t *fetched_at; /* the epoch in which each page was last read, or 0 */
};

/* The stand-in is a range of this kind. */
enum { STAND_IN_KIND = MEMORY_STAGING | MEMORY_MODULE };

/* Takes a descriptor of the memory of the context's process, such as /proc/self/mem gives. The process's id is 0 if it
 * is not known. */
void memory_borrow_program(struct memory *memory, int file, pid_t process_id);

/* Says that the program's pages are on a bus, whose accesses any thread may make. False when out of memory. */
bool memory_borrow_system(struct memory *memory, struct system_bus *bus);

/* Cuts every registration off from the program, whose pages may be another's from here on. */
void memory_return_program(struct memory *memory);

/* Whether the device has a way to the program's pages. */
bool memory_has_program(const struct memory *memory);

/* Adds a registration, and gives its serial number. */
enum status memory_register(struct memory *memory, struct stretch stretch, bool is_read_only, uint64_t *serial);
enum status memory_unregister(struct memory *memory, uint64_t start);

/* Says where some of a registration's pages lie on the bus, from its page `first` on. With none, none does. */
enum status memory_place_registration(struct memory *memory, uint64_t start, uint64_t first, const uint64_t *addresses,
                                      size_t count, bool is_writable);

/* The registration that holds a byte, or null. */
const struct registration *registration_at(const struct memory *memory, uint64_t address);

/* The registration that holds all of these bytes, or null. */
const struct registration *registration_holding(const struct memory *memory, struct stretch stretch);

/* Moves bytes between `data` and a registration's pages. False if the program has unmapped them. */
bool registration_transfer(const struct memory *memory, const struct registration *registration, struct stretch stretch,
                           void *data, bool writes);

/* Writes bytes to a registration's pages, at once or by the next flush, in no order. Many small writes cost far less
 * so. One thread at a time may call these two. They are false if the program has unmapped the bytes of any write. */
bool registration_write(const struct memory *memory, const struct registration *registration, struct stretch stretch,
                        void *data);
bool registrations_flush(const struct memory *memory);

/* Calls a function for each registration, lowest first. There need be no table. */
typedef void registration_visitor(void *listener, struct registration *registration);
void registrations_visit(const struct registrations *registrations, registration_visitor *visit, void *listener);

/* From the start of the lowest registration to the end of the highest that there has been; empty if there is none. */
struct stretch registrations_extent(const struct memory *memory);

/* Saves or loads them. Their stand-ins go with the rest of the memory, which must come first. */
struct archive;
void registrations_archive(struct archive *archive, struct memory *memory);

/* It may be null. */
void registrations_destroy(struct registrations *registrations);

/* stand_ins.c. Neither may be called while an engine's threads run. */

/* Sends all that kernels have written to the program, and makes them read it anew. False if it had unmapped some. */
bool stand_ins_settle(struct memory *memory);

/* Brings every stand-in up to date, for a capture. */
void stand_ins_fetch_all(struct memory *memory);
