/* No prefetching. A cache with this choice has no prefetch unit, and reports no statistics of one. */
#include "gpu/cache/prefetcher/prefetcher.h"

const struct prefetcher no_prefetcher = {.name = "none"};
