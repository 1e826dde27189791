/* Reads what a cubin, the ELF file of a GPU's machine code, says about that code. It is untrusted input. */
#pragma once

#include "ptx/parse/unit.h"

/* Whether a file is a cubin. */
bool is_cubin(struct text file);

/* The target of a cubin's machine code, as 80 for sm_80; 0 if the file is no cubin. */
uint32_t cubin_target(struct text cubin);

/* The target of the PTX from which a cubin was assembled. */
uint32_t cubin_source_target(struct text cubin);

/* Applies the options that ptxas recorded in a cubin. Older toolkits record none. */
void cubin_read_options(struct text cubin, struct ptxas_options *options);

/* Gives the functions of the module's units, from `first_unit` on, the counts of registers that they have in a cubin.
 */
void cubin_note_registers(struct text cubin, struct module *module, size_t first_unit);

/* Sets `works_in_other_cubin` for the functions of the units from `first_unit` on whose machine code in a cubin has an
 * effect outside its CTA. */
void cubin_note_working_kernels(struct text cubin, struct module *module, size_t first_unit);
