/* What a cubin says about its machine code. It is untrusted input. */
#pragma once

#include "ptx/parse/unit.h"

bool is_cubin(struct text file);

/* 80 for sm_80; 0 if it is no cubin. */
uint32_t cubin_target(struct text cubin);

/* The target of the PTX from which it was assembled. */
uint32_t cubin_source_target(struct text cubin);

/* Applies the options that ptxas recorded in it, which older toolkits do not. */
void cubin_read_options(struct text cubin, struct ptxas_options *options);

/* Gives the functions of the module's units, from `first_unit` on, the counts of registers that they have in it. */
void cubin_note_registers(struct text cubin, struct module *module, size_t first_unit);

/* Sets `works_in_other_cubin` for those functions whose machine code has an effect outside its CTA. */
void cubin_note_working_kernels(struct text cubin, struct module *module, size_t first_unit);
