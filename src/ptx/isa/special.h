/* The special registers: %tid.x, %clock and the rest. */
#pragma once

#include "exec/warp.h"

const struct special_register *special_register_named(struct text name, struct text suffix);

/* The form of an operation that reads the one in its `detail`. */
extern const struct form special_register_form;
