/* What completes asynchronous copies (state/pending.h): a wait for their group, or the end of their mbarrier's phase.
 */
#pragma once

#include "tools/check/state/step.h"

/* Before a step that closes a group of cp.async or of bulk copies. */
void follow_copy_commit(const struct checked_step *step);

/* Before a step that waits for such groups. Completes the copies that it covers. */
void follow_copy_wait(const struct checked_step *step);

/* Before the step's lanes exit. Warns of a bulk copy of theirs that may still be reading shared memory. */
void check_copies_at_exit(const struct checked_step *step);

/* The list for copies that complete on the mbarrier at a shared address of the cluster. Null if none can be there. */
pending_list *pending_list_of_mbarrier(const struct checked_step *step, uint32_t address);

/* Before any operation on an mbarrier. A test that sees a phase complete also completes that phase's copies. */
void follow_mbarrier(const struct checked_step *step);
