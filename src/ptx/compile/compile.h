/* The PTX compiler, as the rest of Heddle calls it: it turns a function of a module into a kernel (ir/kernel.h), and
 * makes the checks that keep Heddle from running what a real GPU would refuse. */
#pragma once

#include "ir/kernel.h"
#include "ptx/lower/target.h"
#include "ptx/parse/unit.h"

/* The target for a modelled GPU. The hardware must outlive the kernels that are compiled for it. */
struct compile_target compile_target_for(const struct hardware *hardware, enum simd_level simd);

/* Compiles a kernel and every function that it can call. The module's variables must have their addresses. The caller
 * frees the result with kernel_free; it is null on failure. */
struct kernel *kernel_compile(const struct module *module, const struct function *function,
                              struct compile_target target, struct error *error);

/* Decodes every function of a module that is being loaded, and fails if ptxas or the linker would. What only Heddle
 * lacks is left for kernel_compile to refuse. A partial module is one input of a link. */
bool module_validate(const struct module *module, struct compile_target target, bool is_partial, struct error *error);

/* Fails if a compiled kernel does nothing only because its PTX is a substitute for other code. */
bool kernel_validate(const struct kernel *kernel, struct error *error);
