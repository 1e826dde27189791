/* What went wrong in a CTA, in words. */
#pragma once

#include "exec/warp.h"

/* "kernel blur, CTA (3,0,0), thread (31,0,0): ... (blur.cu:18)" */
void cta_explain_fault(const struct cta *cta, struct error *error);

/* Its parts: up to the colon, and the parentheses. */
void cta_explain_thread(const struct cta *cta, uint32_t thread, struct error *error);
void op_append_place(const struct op *op, struct error *error);

/* "kernel blur, CTA (3,0,0): deadlock: ...", then what each of its warps is waiting for. */
void cta_explain_deadlock(const struct cta *cta, struct error *error);

/* A C++ name as its source spells it, without the parameters; any other name as it is. */
void kernel_display_name(struct text name, char *out, size_t size);
