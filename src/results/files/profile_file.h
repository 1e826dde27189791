/* instructions.json: the issue slots of each instruction, and the PTX and the source around them. */
#pragma once

#include <stdio.h>

enum { PROFILE_FORMAT = 1 };

/* Writes the file for a `struct results`. It is a file_writer. */
void write_profiles(FILE *stream, const void *subject);
