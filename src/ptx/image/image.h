/* The PTX inside what nvcc builds: fat binaries, the cubins in them, and the programs and libraries that hold them.
 * All of it is untrusted input. */
#pragma once

#include "ptx/image/cubin.h"

/* Adds a module's PTX from an image: fat binaries that are to be linked together, a cubin, or PTX text. From each fat
 * binary it takes the PTX of the code that a GPU of `compute_capability` would run or, failing that, a substitute,
 * which it notes in the module. An image with only machine code adds no unit, nor does NVIDIA's device runtime. */
bool image_load(struct module *module, const char *name, struct text image, unsigned compute_capability,
                struct error *error);

/* Says, for the user, what a module with a substitution runs. */
void image_explain_substitution(const struct module *module, const char *name, struct error *text);

/* Takes the next fat binary off a series of them. False at the end, where anything left in `rest` is malformed. */
bool image_next_fat_binary(struct text *rest, struct text *fat_binary);

/* A section's contents, within the file's; empty if there is no such section or the file is not ELF. */
struct text elf_section(struct text file, const char *name_prefix);

/* Gives each such section to `visit`, with the rest of its name, until that returns false. */
typedef bool elf_visitor(void *subject, struct text name, struct text contents);
void elf_visit_sections(struct text file, const char *name_prefix, elf_visitor *visit, void *subject);

/* Whether a program or a library that has CUDA code links the runtime statically, and has lost the symbols by which
 * Heddle replaces it. */
bool elf_has_stripped_runtime(struct text file);

static inline bool is_elf(struct text file)
{
    return file.length >= 4 && memcmp(file.start, "\177ELF", 4) == 0;
}
