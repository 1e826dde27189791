/* Finds the PTX inside what nvcc builds: fat binaries, the cubins in them, and the programs and libraries that hold
 * them. All of it is untrusted input. */
#pragma once

#include "ptx/image/cubin.h"
#include "ptx/image/elf.h"

/* Adds a module's PTX from an image: fat binaries that are to be linked together, a cubin, or PTX text. From each fat
 * binary it takes the PTX of the code that a GPU of `compute_capability` would run or, failing that, a substitute,
 * which it notes in the module. An image with only machine code adds no unit, nor does NVIDIA's device runtime. */
bool image_load(struct module *module, const char *name, struct text image, unsigned compute_capability,
                struct error *error);

/* Writes a note for the user on what a module runs in place of a real GPU's code. The module must have a substitution.
 */
void image_explain_substitution(const struct module *module, const char *name, struct error *text);

/* Takes the next fat binary off a series of them. False at the end, where anything left in `rest` is malformed. */
bool image_next_fat_binary(struct text *rest, struct text *fat_binary);
