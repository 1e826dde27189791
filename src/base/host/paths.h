/* Heddle's own files, in the build tree or wherever it was installed. */
#pragma once

#include <limits.h>

/* Gives the folder of the bundled hardware descriptions. */
void find_hardware_folder(char path[PATH_MAX]);

/* Gives the folder of the CUDA libraries that programs are run with. */
void find_library_folder(char path[PATH_MAX]);

/* Gives the folder of the parts from which `heddle report` makes its page. */
void find_page_folder(char path[PATH_MAX]);
