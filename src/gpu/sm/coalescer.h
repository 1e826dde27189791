/* What a warp's addresses cost: the lines that they touch, and the passes through shared memory's banks. */
#pragma once

#include "exec/memory/places.h"

struct touched_line {
    uint64_t line;
    uint32_t bytes[LINE_SECTORS]; /* a mask for each sector */
    uint32_t pieces;              /* how many lanes touched it */
    bool is_local;
};

/* Each lane of the widest local access can touch a line for each of its words. */
enum { MAX_TOUCHED_LINES = WARP_SIZE * 8 };

/* Physical lines, in the order of the first lane to touch each. Local memory starts at `local_base`, and is interleaved
 * so that the lanes' words at one offset share a line. Unmapped addresses, which will fault, are left out. */
size_t coalesce(const struct access *access, const struct address_space *memory, uint64_t local_base,
                struct touched_line lines[MAX_TOUCHED_LINES]);

/* The same for an instruction that makes several rounds of global accesses. Rounds that might not fit are left out. */
size_t coalesce_rounds(const struct access *rounds, unsigned count, const struct address_space *memory,
                       struct touched_line lines[MAX_TOUCHED_LINES]);

/* The first line of some contiguous bytes. Returns how many of them lie in it. */
uint32_t coalesce_stretch(const struct address_space *memory, uint64_t address, uint32_t bytes,
                          struct touched_line *touched);

struct bank_passes {
    unsigned needed, least; /* the least is what the same data would take with no conflict */
};

/* Lanes that read or write one address share a pass; those of an atomic do not. */
struct bank_passes count_bank_passes(const struct access *access, unsigned banks, enum timing_class kind);
