/* Asynchronous accesses that no wait has covered yet: those of cp.async, bulk copies, st.async and wgmma. The executor
 * performs them at once, but on a GPU they may happen at any time until a wait covers them.
 *
 * So their access records have the time IN_FLIGHT, which comes before nothing, not even their own thread's later
 * accesses. The wait completes them: it gives those records the present time, after which they are ordered as any
 * access is. A list of pending accesses says which records some wait must complete. */
#pragma once

#include "base/arena.h"
#include "tools/check/shadow/access_record.h"

/* Consecutive words in which one operation of one thread has left records that are in flight. */
struct pending_access {
    struct word_history *histories;
    struct older_writes *older_writes;
    uint32_t words;
    struct checked_cta *issuer;
    uint32_t serial, thread, op; /* as in those records */
    uint32_t group;              /* how many groups its thread had committed, or how many wgmmas its warp had issued */
};

/* A zeroed list is empty. */
typedef LIST(struct pending_access) pending_list;

/* Adds an access to a list, as part of the last one if it continues that. False when out of memory. */
bool pending_list_add(pending_list *list, struct pending_access access);

/* Empties a list and frees its memory, without completing anything. */
void pending_list_clear(pending_list *list);

/* Gives a time to the records of a pending access that are still there. */
void pending_access_complete(const struct pending_access *access, uint32_t time);

/* Completes the accesses of the first `groups` groups, and takes them out of the list. */
void pending_list_complete_groups(pending_list *list, uint32_t groups, uint32_t time);
