/* Where a module's __device__, __constant__ and __managed__ variables lie in its context's memory. */
#pragma once

#include "device/modules/modules.h"

/* Gives each variable of a newly parsed module its address. A section that the module has already keeps its place and
 * its contents; the others are allocated, and get their initial values. */
enum status variables_place(struct context *context, struct loaded_module *loaded, struct error *error);

/* Handles cuModuleGetGlobal. */
command_handler handle_find_variable;
