/* PTX's names for the special registers: %tid.x, %clock and the rest. */
#pragma once

#include "base/text.h"
#include "ir/special_register.h"
#include "ptx/isa/features.h"

/* The special register that has a name such as "%tid" and a suffix such as "x" or "", or null if there is none. */
const struct special_register *special_register_named(struct text name, struct text suffix);

/* The features that a GPU needs for a register that special_register_named gave. */
feature_set special_register_needs(const struct special_register *special);
