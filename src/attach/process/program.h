/* Starts the user's program with Heddle's CUDA libraries in place of NVIDIA's. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Starts the program, whose libraries will connect to `socket_name`, and gives its process. Returns 0, or the exit
 * status that a shell would give for the failure. */
int program_start(char *const *arguments, const char *library_folder, const char *socket_name, pid_t *child,
                  struct error *error);
