/* The replacement policies that a hardware file can name. To add one, write its file in this folder, and give it a line
 * here. */
#include "base/policy_list.h"
#include "gpu/cache/replacement/replacement.h"

// clang-format off
#define REPLACEMENTS(X) \
    X(lru_replacement) \
    X(fifo_replacement)
// clang-format on

POLICY_LIST(struct replacement, replacements, REPLACEMENTS);
