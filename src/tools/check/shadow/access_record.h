/* What the checker remembers about a word of memory: which of its bytes are initialised, and its latest accesses.
 *
 * A launch has a time of its own, which counts its synchronising steps. Each access is recorded with that time, and
 * each thread knows, for other threads, the time up to which their accesses come before its own (sync/ordering.h). */
#pragma once

#include "base/util.h"

enum { WORD_BYTES = 4 };

/* A set of a word's bytes has a bit for each. */
enum { WHOLE_WORD = 0xf };

/* The bytes of the `word`-th word that lie between two offsets. Some byte must. */
static inline uint8_t bytes_of_word(uint32_t word, uint32_t start, uint32_t end)
{
    uint32_t first = word * WORD_BYTES;
    uint32_t bytes_before = MAX(start, first) - first;
    uint32_t bytes_after = first + WORD_BYTES - MIN(end, first + WORD_BYTES);
    return (uint8_t)(WHOLE_WORD << bytes_before & WHOLE_WORD >> bytes_after);
}

/* One thread's access to some bytes of one word. A zeroed record stands for none. */
struct access_record {
    uint32_t serial; /* of the thread's CTA, among all that its process has run (streams/tasks.h) */
    uint32_t time;   /* of the launch, or IN_FLIGHT */
    uint32_t packed; /* the fields below; bit-fields took twice as long */
};

/* The time of an asynchronous access that no wait has covered yet. */
#define IN_FLIGHT UINT32_MAX

/* Where each field lies in `packed`. The thread comes first. */
enum {
    RECORD_THREAD_BITS = 10,
    RECORD_BYTES_SHIFT = RECORD_THREAD_BITS,
    RECORD_STRONG_SHIFT = RECORD_BYTES_SHIFT + WORD_BYTES,
    RECORD_OLDER_WRITES_SHIFT,
    RECORD_OP_SHIFT
};

/* The index in its CTA of the thread that made an access. */
static inline uint32_t record_thread(struct access_record record)
{
    return record.packed & low_bits(RECORD_THREAD_BITS);
}

/* The bytes of the word that an access reached. */
static inline uint32_t record_bytes(struct access_record record)
{
    return record.packed >> RECORD_BYTES_SHIFT & WHOLE_WORD;
}

/* Whether an access is strong, in the PTX memory model's sense: volatile, relaxed or atomic. */
static inline bool record_is_strong(struct access_record record)
{
    return record.packed >> RECORD_STRONG_SHIFT & 1;
}

/* For a word's latest write: whether the word's `struct older_writes` holds any. */
static inline bool record_has_older_writes(struct access_record record)
{
    return record.packed >> RECORD_OLDER_WRITES_SHIFT & 1;
}

/* The index in its kernel of the operation that made an access. */
static inline uint32_t record_op(struct access_record record)
{
    return record.packed >> RECORD_OP_SHIFT;
}

/* The latest accesses to a word. Of the many threads that may have read it, two are enough to catch a writer that is
 * one of them. */
struct word_history {
    struct access_record write, reads[2];
};

/* By byte, the writes to a word that its latest does not stand for: those to other bytes, and plain ones where the
 * latest is strong. Few words have any, so they are kept apart. */
struct older_writes {
    struct access_record writes[WORD_BYTES];
};

/* The shadow of some memory, as arrays with an element for each word. */
struct shadow_words {
    struct word_history *histories;      /* null where only one thread can reach */
    struct older_writes *older_writes;   /* likewise */
    uint8_t *initialised;                /* the bytes that are, and above those the bytes that are `raced` */
    uint32_t *origins;                   /* of uninitialised values that were stored there; null where none can be */
    struct access_record *racing_stores; /* in shared memory: the store that raced with the latest, in `raced` bytes */
};

/* Threads may all put what they discard in one spare place of shared memory. So stores that race there only mark their
 * bytes as raced, and are reported if those are read. Such a byte's bit of `initialised` is moved up by this much. */
enum { RACED_SHIFT = WORD_BYTES };

/* The bytes of a word that hold the outcome of a race, given its element of `initialised`. */
static inline uint32_t raced_bytes(uint8_t initialised)
{
    return initialised >> RACED_SHIFT & ~initialised;
}
