/* The checks that keep Heddle from running what a card would not. */
#pragma once

#include "ir/kernel.h"

/* Decodes every function, and fails if ptxas or the linker would. What only Heddle lacks is left for kernel_compile to
 * refuse. A partial module is one input of a link. */
bool module_validate(const struct module *module, struct compile_target target, bool is_partial, struct error *error);

/* Fails if a kernel does nothing only because its PTX is a substitute for other code. */
bool kernel_validate(const struct kernel *kernel, struct error *error);
