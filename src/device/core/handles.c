#include "device/core/handles.h"

#include "base/formats/archive.h"
#include "base/invariant.h"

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
    INVARIANT(handles_find(handles, handle));
    handles->objects[handle - 1] = NULL;
}

void handles_free(struct handles *handles, void (*destroy)(void *object))
{
    for (uint32_t i = 0; i < handles->count; i++)
        if (handles->objects[i] && destroy)
            destroy(handles->objects[i]);
    free(handles->objects);
}

void handles_archive(struct archive *archive, struct handles *handles, object_archiver *archive_object, void *owner)
{
    enum { MAX_HANDLES = 1 << 30 };
    uint64_t count = archive_number(archive, handles->count);
    for (uint32_t handle = 1; handle <= count && archive_require(archive, count < MAX_HANDLES); handle++) {
        void *object = handles_find(handles, handle);
        if (archive->is_loading) {
            uint32_t added = handles_add(handles, NULL);
            if (!archive_require(archive, added == handle))
                return;
        }
        bool exists = archive_number(archive, object != NULL);
        if (!exists)
            continue;
        object = archive_object(archive, owner, object);
        handles->objects[handle - 1] = object;
        archive_require(archive, object != NULL);
    }
}
