/* instructions.json: the slots of each instruction, and the PTX and the source around them. */
#pragma once

#include <stdio.h>

enum { PROFILE_FORMAT = 1 };

/* Of a `struct results`. */
void write_profiles(FILE *stream, const void *subject);
