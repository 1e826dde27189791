/* Finds the public functions of NVIDIA's static runtime in a program or a library. They are hidden from the dynamic
 * linker, so only the file's own symbol table names them, and a stripped file has none. */
#pragma once

#include "base/list.h"

#include <link.h>

/* One public function, such as cudaMalloc, where it is loaded. */
struct public_function {
    const char *name;
    uint8_t *code;
    size_t bytes;
};

/* The functions of one file whose names are like those of CUDA's runtime. The file's own may be among them. */
struct public_functions {
    LIST(struct public_function) list;
    void *mapping; /* of the file's names, which the list points into */
    size_t mapping_bytes;
};

/* Fills a zeroed `functions` from the file at `path`, and leaves it empty if that has no static runtime or is stripped.
 * False if the file cannot be read, or is not the one from which `object` was loaded. */
bool public_functions_read(struct public_functions *functions, const char *path, const struct link_map *object);

/* Gives the function of that name, or null. */
const struct public_function *public_functions_find(const struct public_functions *functions, const char *name);

/* Frees the list and its names. */
void public_functions_free(struct public_functions *functions);
