/* wgmma, which reads shared memory and writes its accumulators at any time until a wait covers it. A warp's wgmmas are
 * numbered from 1 as it issues them. */
#pragma once

#include "tools/check/state/step.h"

/* Before a wgmma. Records its reads as in flight, and notes its accumulators. */
void check_wgmma(const struct checked_step *step);

/* Before each step of a warp that has pending wgmmas. Reports a use of their accumulators. */
void check_accumulators(const struct checked_step *step);

/* Before a wgmma.wait_group: how many of the warp's wgmmas it covers. */
uint32_t wgmmas_covered_by_wait(const struct checked_step *step);

/* After a wgmma.wait_group that has ended. Completes so many of the warpgroup's wgmmas. */
void complete_wgmmas(const struct checked_step *step, uint32_t count);
