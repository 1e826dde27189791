#include "ir/kernel.h"

#include <stdlib.h>

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->free_translations)
        kernel->free_translations(kernel);
    arena_free(&kernel->arena);
    free(kernel);
}
