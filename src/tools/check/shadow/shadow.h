/* The shadow of a process's global memory: for each word, which bytes are initialised and who used it last. It costs
 * the host nothing until it is touched. The shadows of shared and local memory belong to CTAs (state/cta.h). */
#pragma once

#include "device/memory/listener.h"
#include "exec/address_space.h"
#include "tools/check/shadow/access_record.h"
#include "tools/check/shadow/transfer_log.h"

enum { PAGE_WORDS = PAGE_BYTES / WORD_BYTES };

/* The shadow of one page. */
struct shadow_page {
    struct word_history histories[PAGE_WORDS];
    uint8_t initialised[PAGE_WORDS];
    struct older_writes older_writes[PAGE_WORDS];
    uint32_t highest_serial; /* no access record here has a higher one */
    uint32_t end_of_records; /* no word at this offset or beyond has an access record */
    struct transfer_log transfers;
};

struct shadow;

/* Makes the shadow of a memory in which nothing is initialised. Null when out of memory. */
struct shadow *shadow_create(void);

/* Frees a shadow, which may be null. */
void shadow_destroy(struct shadow *shadow);

/* The shadow of the page that holds an address, made if need be. Null once the host has run out of memory. */
struct shadow_page *shadow_page_at(struct shadow *shadow, uint64_t address);

/* Whether any of the words that hold these bytes has an initialised byte. */
bool shadow_has_any_initialised(const struct shadow *shadow, struct stretch range);

/* Marks bytes as initialised, after something other than a kernel has written them. */
void shadow_mark_initialised(struct shadow *shadow, struct stretch range);

/* Makes bytes as initialised as those from which they have been copied. */
void shadow_copy_initialised(struct shadow *shadow, struct stretch target, uint64_t source);

/* Forgets all about whole words that have been allocated anew. What used these addresses before has nothing to do with
 * their new users, whatever streams they are in. */
void shadow_forget(struct shadow *shadow, struct stretch range);
