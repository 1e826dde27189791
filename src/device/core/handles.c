#include "device/internal.h"

#include <stdlib.h>

uint32_t handles_add(struct handles *handles, void *object)
{
    if (handles->count == handles->capacity) {
        uint32_t capacity = 2 * handles->capacity + 16;
        void **larger = capacity > handles->capacity ? reallocarray(handles->objects, capacity, sizeof *larger) : NULL;
        if (!larger)
            return 0;
        handles->objects = larger;
        handles->capacity = capacity;
    }
    handles->objects[handles->count] = object;
    return ++handles->count;
}

void *handles_find(const struct handles *handles, uint32_t handle)
{
    return handle - 1 < handles->count ? handles->objects[handle - 1] : NULL;
}

void handles_remove(struct handles *handles, uint32_t handle)
{
    handles->objects[handle - 1] = NULL;
}

void handles_free(struct handles *handles, void (*destroy)(void *object))
{
    for (uint32_t i = 0; i < handles->count; i++)
        if (handles->objects[i])
            destroy(handles->objects[i]);
    free(handles->objects);
}
