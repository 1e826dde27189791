/* Moves the present access's data between vectors and its lanes' places, in as few instructions as those allow. */
#pragma once

#include "jit/emit/memory/places.h"

/* What each lane moves, as words. Fewer than four bytes are the low ones of the first word; a load clears the rest. */
struct access_data {
    struct lanes words[STAGED_WORDS];
};

/* The words that the present access moves. */
unsigned access_words(const struct emitter *e);

/* Loads for the lanes that perform the access, at least. */
struct access_data load_lanes(struct emitter *e, const struct lane_places *places);

/* Stores for all 32 lanes. Of those that have one place, the last wins. */
void store_lanes(struct emitter *e, const struct lane_places *places, const struct access_data *data);

/* Stores for the lanes of a mask, which must have some, and must be a part of those that perform the access. */
void store_some_lanes(struct emitter *e, const struct lane_places *places, const struct access_data *data,
                      host_value mask);

/* Whether anything uses the earlier values that the present sum gives. */
bool sum_gives_result(const struct emitter *e);

/* Adds a word to the place of each lane that performs the access. `uniform` is that word if all have the same, or 0. If
 * the sum gives a result, it leaves that staged. */
void add_to_lanes(struct emitter *e, const struct lane_places *places, const struct access_data *data,
                  host_value uniform);

/* Puts data in the context's staged words, which is how it leaves an if. */
void stage_data(struct emitter *e, const struct access_data *data);

/* Takes it from there. */
struct access_data unstage_data(struct emitter *e);
