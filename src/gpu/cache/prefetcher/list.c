/* The prefetchers that a hardware file can name. To add one, write its file in this folder, and give it a line here. */
#include "base/policy_list.h"
#include "gpu/cache/prefetcher/prefetcher.h"

// clang-format off
#define PREFETCHERS(X) \
    X(no_prefetcher) \
    X(stride_prefetcher)
// clang-format on

POLICY_LIST(struct prefetcher, prefetchers, PREFETCHERS);
