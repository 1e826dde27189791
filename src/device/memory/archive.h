/* Memory in the files that store a process. Each function saves or loads, as its archive does. The order of the values
 * is part of those files' formats. */
#pragma once

#include "base/formats/archive.h"
#include "device/memory/memory.h"

/* Saves or loads a process's layout, allocations, page table and contents. Loading replaces all that `memory` had.
 * Registered host memory has an archiver of its own, which must come next. */
void memory_archive(struct archive *archive, struct memory *memory);

/* Saves or loads the allocations of one allocator, such as a heap. One that is loaded must be empty. */
void allocator_archive(struct archive *archive, struct ranges *allocator);

/* Saves or loads the order in which a GPU will hand out frames. */
void physical_memory_archive(struct archive *archive, struct physical_memory *physical);

/* Keeps the GPU from handing out the frames of a memory that was loaded without its physical memory. Its pages have
 * the frames that they had, so the caches see what they saw. */
void memory_claim_loaded_frames(struct memory *memory);
