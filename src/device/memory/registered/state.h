/* For the files that serve registered memory: registrations.c keeps the table, program_pages.c reaches the program,
 * stand_ins.c fetches pages for kernels, and writers.c sends back what they write. */
#pragma once

#include "device/memory/registered/registrations.h"

#include <pthread.h>
#include <sys/uio.h>

/* The most bytes that are gathered for one system call. */
enum { BATCH_BYTES = 128 * 1024 };

/* Writes that will go to a process in one system call. */
struct write_batch {
    struct iovec pieces[UIO_MAXIOV]; /* by the program's addresses */
    size_t count, bytes;
    uint8_t data[BATCH_BYTES]; /* of the pieces, end to end */
};

struct registrations {
    struct registered_memory for_kernels;
    const struct memory *memory;
    void *tree; /* of struct registration */
    size_t count;
    uint64_t lowest, highest_end;

    int program_file;       /* or -1 */
    pid_t process_id;       /* of that file's process */
    struct system_bus *bus; /* or null. With neither, as in a replay, the stand-ins are all there is. */

    /* A page that was fetched in an earlier epoch is fetched again. */
    _Atomic uint64_t epoch;
    uint64_t settled_epoch; /* no thread is using a page that was fetched before it */
    _Atomic bool is_in_use; /* since then */

    pthread_mutex_t lock;           /* over the rest, the registrations' `agreed`, and changes to the epoch */
    struct writer *_Atomic writers; /* a chain that only grows, and so is read without the lock */
    bool has_failed;
    struct write_batch batch;
    uint64_t fetched[BATCH_BYTES / sizeof(uint64_t)]; /* the program's pages, on their way to a stand-in */
};

/* A registration that has some of these bytes, or null. */
struct registration *registrations_find(const struct registrations *registrations, struct stretch stretch);

/* The host's address of a byte's stand-in. */
static inline uint8_t *stand_in_on_host(const struct memory *memory, const struct registration *registration,
                                        uint64_t address)
{
    uint64_t stand_in = registration->stand_in + (address - registration->first_page_address);
    return memory->space.host + (stand_in - memory->space.base);
}

/* The host's address of what a byte held when it was last read or written. */
static inline uint8_t *agreed_at(const struct registration *registration, uint64_t address)
{
    return registration->agreed + (address - registration->first_page_address);
}

/* Notes that the calling thread is about to write these bytes of a stand-in. False when out of memory. */
bool writers_note(struct registrations *registrations, const struct registration *registration, struct stretch stretch,
                  enum intent intent);

/* Sends the calling thread's writes to the program. */
void writers_send_own(struct registrations *registrations);

/* Sends every thread's. None of them may be running. */
void writers_send_all(struct registrations *registrations);

/* Drops whatever has not been sent. */
void writers_destroy(struct registrations *registrations);

/* What kernels call. */
extern const struct registered_memory stand_in_methods;
