/* Checks the addresses of the present operation, which has METHOD_ACCESS, and finds its lanes' places in the host's
 * memory. The code bails out unless the bytes of every lane that performs the access are there. */
#pragma once

#include "jit/emit/core/values.h"

/* Where each lane's bytes are. */
struct lane_places {
    struct host_address starts[PIECES]; /* by piece */
    /* Each lane is so many bytes beyond its piece's start. These last as long as the code; null stands for zeros. */
    const int32_t *steps;
    bool has_wild_lanes; /* those that do not perform the access may be anywhere; otherwise their bytes can be read */
    /* Unless this is 0, each lane is its staged index times so many bytes beyond the start, and there are no steps. */
    uint32_t scale;
    bool has_signed_indices;
    struct condition all_coincide; /* with a scale: the lanes all have one place */
};

/* How far a lane is from its piece's start, in places that have no scale. */
static inline int32_t step_of(const struct lane_places *places, unsigned lane)
{
    return places->steps ? places->steps[lane] : 0;
}

/* Whether some lanes of one piece, each of so many bytes, lie one after another. */
bool lanes_are_consecutive(const struct lane_places *places, unsigned first, unsigned count, unsigned bytes);

/* The place of one lane. */
struct host_address place_of_lane(struct emitter *e, const struct lane_places *places, unsigned lane);

/* The same for a lane that only the code knows. The places must have the same start for each piece. */
struct host_address place_of_any_lane(struct emitter *e, const struct lane_places *places, host_value lane);

/* Whether the access needs a check of its own. Another's may cover it, or it may need none. */
bool access_has_own_check(const struct emitter *e);

/* Locates an address that has a pattern. */
struct lane_places locate_pattern(struct emitter *e, enum route route);

/* Gives an address that has no pattern as an origin and an index, which is valid in every lane. */
struct indexed read_irregular_address(struct emitter *e);

/* Whether such an address could prove to be consecutive in each row of the CTA. That is worth a test, as indices that
 * are clamped or that depend on a parameter mostly are. */
bool may_form_rows(const struct emitter *e, struct indexed address);

/* The condition that it is. */
struct condition forms_rows(struct emitter *e, struct indexed address);

/* Locates an address for which that holds. */
struct lane_places locate_rows(struct emitter *e, struct indexed address);

/* Locates any address. It overwrites the staged indices. */
struct lane_places locate_scattered(struct emitter *e, struct indexed address);
