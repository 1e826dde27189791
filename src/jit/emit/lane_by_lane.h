/* A block that loads from irregular addresses costs as much for one lane as for all, and in a loop over a row of a
 * sparse matrix or a path of a tree, most lanes have finished long before the last. So such a block has a second kind
 * of code, for a few lanes, which runs it for each in turn on single numbers.
 *
 * That loop changes nothing: it stages the results that outlast the block. The block's usual code then follows, takes
 * those, and computes only the results that have patterns. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Whether the present block can have such code, and would gain by it. */
bool suits_lane_by_lane(const struct emitter *e);

/* Assembles the loop, in a sequence that has just begun. Returns how many steps it takes for one lane. */
size_t assemble_lane_loop(struct emitter *e);

/* Delivers the present operation's results, if the loop has computed them. `staged_words` counts the words that the
 * block's earlier operations have taken. Returns false, with nothing done, if the operation has yet to be emitted. */
bool take_staged_results(struct emitter *e, unsigned *staged_words);
