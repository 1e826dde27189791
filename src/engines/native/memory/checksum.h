/* One checksum of a page, which both the host and the real GPU can work out. Equal checksums tell that a page need not
 * be copied between them. */
#pragma once

#include "engines/native/driver/real_gpu.h"

/* The most pages in one call of `checksum_on_gpu`. Their addresses and their checksums share the scratch memory. */
enum { MOST_CHECKSUMS = SCRATCH_BYTES / (2 * sizeof(uint64_t)) };

/* The checksum of a page of the host's. That of a page of zeros is 0. */
uint64_t checksum_on_host(const uint8_t *page);

/* Works out the checksums of pages on a GPU, and replaces each page's address in `pages` with its checksum. */
bool checksum_on_gpu(struct real_gpu *gpu, uint64_t *pages, size_t count);
