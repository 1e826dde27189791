/* Heddle's own files, in the build tree or wherever it was installed. */
#pragma once

#include <limits.h>

void find_hardware_folder(char path[PATH_MAX]);
void find_library_folder(char path[PATH_MAX]);
void find_page_folder(char path[PATH_MAX]);
void find_jit_module(char path[PATH_MAX]);
