/* The messages about races between threads. Each comes once for its pair of places in the source. */
#pragma once

#include "tools/check/state/step.h"

/* Reports that a lane's access races with an earlier one, which may be of another launch. */
void report_race(const struct checked_step *step, unsigned lane, enum space space, uint64_t address,
                 struct access_record other);

/* Reports two stores of the step's CTA that raced at an offset of shared memory, when the step reads their outcome. */
void report_raced_stores(const struct checked_step *step, uint32_t offset, struct access_record latest,
                         struct access_record other);
