/* The code generator. It writes AVX2, which every warp's 32 lanes take four vectors of. */
#pragma once

#include "jit/plan/plan.h"
#include "jit/x86/assembler.h"

/* Code, and what it points to. It must outlast every thread that might be running it. */
struct compiled_code {
    struct executable executable;
    struct arena arena;
};

/* Compiles the code that all of a plan's chunks share, before any of them, and gives the plan its addresses. */
bool compile_stubs(struct plan *plan, struct compiled_code *code, struct error *error);

/* Compiles a chunk, and gives its blocks their entries. Any thread may do so at any time, and again later. */
bool compile_chunk(const struct plan *plan, const struct chunk *chunk, struct compiled_code *code, struct error *error);

/* Frees what either has made, even if it failed. `code` must have been zeroed beforehand. */
void compiled_code_free(struct compiled_code *code);
