/* The address mappings that a hardware file can name. To add one, write its file in this folder, and give it a line
 * here. */
#include "base/policy_list.h"
#include "gpu/link/mapping/mapping.h"

// clang-format off
#define MAPPINGS(X) \
    X(hashed_mapping) \
    X(linear_mapping)
// clang-format on

POLICY_LIST(struct mapping, mappings, MAPPINGS);
