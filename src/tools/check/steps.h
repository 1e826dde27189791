/* Watches the steps of one launch's warps, as an observer of its grid, and shows each operation to the part of the
 * checker that it concerns. It works under any engine that shows its steps, on one host thread. */
#pragma once

#include "device/queues/work.h"
#include "tools/check/common/process.h"

struct launch_watcher;

/* Starts to watch a launch that has just been given its grid. Null when out of memory. */
struct launch_watcher *launch_watcher_create(struct checked_process *process, const struct kernel_launch *launch);

/* Frees a watcher, which may be null, as its grid is freed. */
void launch_watcher_destroy(struct launch_watcher *watcher);
