/* Samples inside one launch, by moving its grid between the timed engine and a functional one.
 *
 *   timed       ====      ==               ==          ===
 *   functional      ------  ---|---|---|---  ---|---|--
 *               first     routine          after a     tail
 *               window    window           change
 *
 * A window lasts until the rate is steady (window.h). Its CTAs are then preempted, so it may be far shorter than they
 * are. The rest of the launch runs in segments, each with its demands measured, and estimate.h projects their cycles. A
 * launch that ends before its first window does has simply been timed. */
#pragma once

#include "device/queues/work.h"
#include "tools/sample/inside/estimate.h"

/* Whether a grid has more CTAs than the GPU holds at once, without which it is not sampled inside. */
bool grid_has_several_waves(const struct grid *grid);

/* Starts to sample a launch whose new grid is about to go to the timed engine. Its segments will run on `functional`.
 * Null when out of memory. */
struct long_launch *long_launch_create(struct kernel_launch *launch, struct engine *functional, bool depends_on_data);

/* Decides how the launch goes on. It is called from the hook `grid_review`. */
void long_launch_review(struct long_launch *self);

/* Projects a launch whose grid has moved, and has now run to its end. */
struct launch_estimate long_launch_finish(struct long_launch *self);

/* Frees what `long_launch_create` made, which may be null, as the grid goes. */
void long_launch_destroy(struct long_launch *self);
