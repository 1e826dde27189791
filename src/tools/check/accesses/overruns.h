/* Overruns that land in other valid memory: the next shared or local array, or another allocation. An access must stay
 * within the object that its address was computed from. The compiler has noted where each address comes from, as its
 * anchor (ir/notes/notes.h): an array, a variable, or a pointer that the kernel loads. */
#pragma once

#include "tools/check/accesses/lane_access.h"

/* After a step that loads pointers, which ran in the given frame. Keeps their values for the accesses that use them. */
void remember_pointers(const struct checked_step *step, uint32_t frame);

/* For a global access that lies in `reached`. False, with an overrun noted, if it was meant for another object. */
bool stays_in_allocation(const struct checked_step *step, const struct lane_access *access,
                         const struct object *reached);

/* For a shared or local access at `offset`. False, with an overrun noted, if it leaves the array that it was meant for.
 * Gives that array, which is empty if it cannot be told. */
bool stays_in_array(const struct checked_step *step, const struct lane_access *access, uint32_t offset,
                    struct object *array);
