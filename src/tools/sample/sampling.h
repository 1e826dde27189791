/* What the device tells the sampler of a launch's grid. */
#pragma once

struct grid;

/* Has the sampler watch a grid whose record is `sampled`. Call just before its engine gets it. */
void sampling_watch(struct grid *grid);
