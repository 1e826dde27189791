/* Follows uninitialised values through registers. Libraries often read what nothing has written and then ignore it, so
 * such a read is an error only once its value is used.
 *
 * Each lane of each register has an origin: 0 if its value is initialised, and else the number of a struct value_origin
 * in its CTA's list, from 1, which says where the value came from. */
#pragma once

#include "tools/check/state/step.h"

/* The most results of one operation that can have origins. */
enum { MOST_RESULT_ORIGINS = 8 };

/* The origins of an operation's results, by result and lane. */
struct result_origins {
    uint32_t of[MOST_RESULT_ORIGINS][WARP_SIZE];
};

/* Notes where an uninitialised value has just come from, and returns its origin. */
uint32_t origin_add(const struct checked_step *step, struct value_origin origin);

/* The origin of one lane of one of the step's inputs. */
uint32_t origin_of_input(const struct checked_step *step, unsigned index, unsigned lane);

/* Reports that the step uses a value of some origin. `use` ends the words "and the value"; it is null if the step that
 * read the value is the use. */
void report_uninitialised_use(const struct checked_step *step, uint32_t origin, const char *use);

/* Reports each of some lanes in which one of the step's inputs is uninitialised. */
void check_input_is_initialised(const struct checked_step *step, unsigned index, uint32_t lanes, const char *use);

/* Gives the step's first `count` results these origins, and makes the rest initialised. */
void set_result_origins(const struct checked_step *step, const struct result_origins *origins, unsigned count);

/* Gives the step's first result the origins of one of its inputs, and makes the rest initialised. */
void propagate_input_origin(const struct checked_step *step, unsigned index);

/* Gives the results of a step that only computes their origins, from those of its inputs. */
void propagate_origins(const struct checked_step *step);
