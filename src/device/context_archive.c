/* What checkpoints and captures both hold. The order of the calls here is the format of each. */
#include "base/archive.h"
#include "device/internal.h"
#include "device/memory/archive.h"
#include "device/memory/host/host_limits.h"
#include "device/memory/mappings.h"
#include "device/memory/registered/registrations.h"

enum { MAX_HANDLES = 1 << 30 };

void archive_handles(struct archive *archive, struct context *context, struct handles *handles,
                     object_archiver *archive_object)
{
    uint64_t count = archive_number(archive, handles->count);
    for (uint32_t handle = 1; handle <= count && archive_require(archive, count < MAX_HANDLES); handle++) {
        void *object = handles_find(handles, handle);
        if (archive->is_loading && !archive_require(archive, handles_add(handles, NULL) == handle))
            return;
        if (archive_number(archive, object != NULL))
            archive_require(archive, (handles->objects[handle - 1] = archive_object(archive, context, object)) != NULL);
    }
}

/* A module is parsed again, and its variables stay where they were. */
static void *archive_module(struct archive *archive, struct context *context, void *object)
{
    struct loaded_module *loaded = object ?: calloc(1, sizeof *loaded);
    if (!loaded)
        return NULL;
    archive_bytes(archive, loaded->name, sizeof loaded->name - 1);
    loaded->image = archive_block(archive, loaded->image, &loaded->image_bytes);
    for (size_t i = 0; i < COUNT_OF(loaded->sections); i++)
        ARCHIVE(archive, loaded->sections[i]);
    if (archive->format >= 2) {
        ARCHIVE(archive, loaded->module.functions_before);
        ARCHIVE(archive, loaded->module.is_from_format_1);
    } else {
        loaded->module.is_from_format_1 = true;
    }
    struct error error;
    if (!object && !archive->has_failed && module_build(context, loaded, true, &error) != STATUS_OK)
        archive_fail(archive, "%s", error.message);
    loaded->handle = object ? loaded->handle : context->modules.count;
    return loaded;
}

static void archive_services(struct archive *archive, struct context *context)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        ARCHIVE(archive, context->limits[i]);
    for (struct output *output = context->outputs; output < context->outputs + COUNT_OF(context->outputs); output++) {
        output->text = archive_block(archive, output->text, &output->length);
        output->capacity = MAX(output->capacity, output->length);
        ARCHIVE(archive, output->taken);
        archive_require(archive, output->taken <= output->length);
    }
    ARCHIVE(archive, context->output_overflowed);
    /* Its keys are the simulator's addresses; the strings themselves stay. */
    context->strings.count = 0;
    uint64_t heap_start = archive_number(archive, context->heap.first ? context->heap.first->start : 0);
    const struct range *whole = heap_start ? memory_find(&context->memory, heap_start) : NULL;
    if (heap_start && archive_require(archive, whole && (!archive->is_loading || heap_create(context, whole))))
        allocator_archive(archive, &context->heap);
}

void archive_what_kernels_see(struct archive *archive, struct context *context)
{
    memory_archive(archive, &context->memory);
    if (archive->format >= 2 && !archive->has_failed)
        registrations_archive(archive, &context->memory);
    archive_services(archive, context);
    archive_handles(archive, context, &context->modules, archive_module);
}
