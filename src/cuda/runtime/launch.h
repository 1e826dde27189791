/* Launches, and questions about kernels. */
#pragma once

#include "cuda/driver_api.h"

/* Turns the driver's status for a launch into the runtime's, which tells an impossible shape from other bad values. */
enum status runtime_launch_status(enum status status, struct extent grid, struct extent block);
