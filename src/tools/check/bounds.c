/* Whether an access lies within an allocation or a variable, to the byte. */
#include "device/memory/registered/registrations.h"
#include "exec/explain.h"
#include "tools/check/state.h"

#include <inttypes.h>

/* The object nearest to an address. */
struct nearest {
    struct object object;
    uint64_t distance;
    bool is_freed;
};

static void offer(struct nearest *nearest, uint64_t address, struct object object, bool is_freed)
{
    uint64_t end = object.start + object.bytes;
    uint64_t distance = address < object.start ? object.start - address : address < end ? 0 : address - end + 1;
    if (distance < nearest->distance)
        *nearest = (struct nearest){.object = object, .distance = distance, .is_freed = is_freed};
}

static int compare_addresses(const void *left, const void *right)
{
    const struct variable *const *a = left, *const *b = right;
    return ((*a)->address > (*b)->address) - ((*a)->address < (*b)->address);
}

/* A module's variables by address, which are sorted on first use. Null if it has none, or when out of memory. */
static const struct variable **sorted_variables(struct shadow *shadow, uint32_t handle, const struct module *module)
{
    size_t count = module->variables.count;
    while (shadow->variables.count <= handle)
        if (!LIST_APPEND(&shadow->variables, NULL))
            return NULL;
    if (shadow->variables.items[handle] || !count)
        return shadow->variables.items[handle];
    const struct variable **sorted = (const struct variable **)calloc(count, sizeof(struct variable *));
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < count; i++)
        sorted[i] = module->variables.items[i];
    qsort((void *)sorted, count, sizeof(struct variable *), compare_addresses);
    shadow->variables.items[handle] = sorted;
    return sorted;
}

/* Offers the variables on either side of an address. */
static void offer_neighbours(struct nearest *nearest, uint64_t address, const struct variable **sorted, size_t count)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted[middle]->address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low ? low - 1 : 0; i <= low && i < count; i++)
        offer(nearest, address,
              (struct object){.start = sorted[i]->address,
                              .bytes = sorted[i]->bytes,
                              .name = sorted[i]->name,
                              .is_seen_by_host = sorted[i]->is_managed},
              false);
}

/* False unless `section` holds a module's variables. */
static bool offer_variables(struct nearest *nearest, uint64_t address, const struct context *context, uint64_t section)
{
    for (uint32_t handle = 1; handle <= modules_last_handle(context); handle++) {
        const struct loaded_module *loaded = module_find_loaded(context, handle);
        for (size_t i = 0; loaded && i < COUNT_OF(loaded->sections); i++) {
            if (loaded->sections[i] != section)
                continue;
            const struct variable **sorted = sorted_variables(context->shadow, handle, &loaded->module);
            if (sorted)
                offer_neighbours(nearest, address, sorted, loaded->module.variables.count);
            return sorted;
        }
    }
    return false;
}

static struct object object_of_range(const struct context *context, const struct range *range, bool is_in_heap)
{
    bool is_device_memory = is_in_heap || range->kind == MEMORY_DEVICE;
    return (struct object){.start = range->start,
                           .bytes = range->requested_bytes,
                           .starts_undefined = is_device_memory && shadow_knows_writes(context->shadow),
                           .is_part_of_more = range->kind & MEMORY_RESERVED,
                           .is_seen_by_host = range->kind & (MEMORY_PINNED | MEMORY_MANAGED),
                           .is_internal = range->kind & (MEMORY_STAGING | MEMORY_MODULE)};
}

/* A guard lies after each allocation, so an address that is in none is nearest to that one or to the next. */
static void offer_ranges(struct nearest *nearest, uint64_t address, const struct context *context,
                         const struct ranges *ranges)
{
    const struct range *candidates[] = {ranges_find_even_freed(ranges, address),
                                        ranges_find_even_freed(ranges, address + GUARD_BYTES)};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        const struct range *range = candidates[i];
        bool is_heap = ranges == heap_blocks(context);
        if (range && !is_heap && heap_blocks(context)->first && range->start == heap_blocks(context)->first->start)
            offer_ranges(nearest, address, context, heap_blocks(context));
        else if (range && !(range->kind & MEMORY_MODULE && offer_variables(nearest, address, context, range->start)))
            offer(nearest, address, object_of_range(context, range, is_heap), range->is_freed);
    }
}

static struct nearest find_nearest(const struct context *context, uint64_t address)
{
    const struct memory *memory = &context->memory;
    const struct registration *registered = memory->space.registered ? registration_at(memory, address) : NULL;
    if (registered)
        return (struct nearest){.object = {.start = registered->start,
                                           .bytes = registered->bytes,
                                           .is_part_of_more = true,
                                           .is_seen_by_host = true}};
    struct nearest nearest = {.distance = UINT64_MAX};
    offer_ranges(&nearest, address, context,
                 address < memory->space.host_visible_base ? &memory->device_ranges : &memory->host_ranges);
    return nearest;
}

bool find_object_at(const struct context *context, uint64_t address, struct object *object)
{
    struct nearest nearest = find_nearest(context, address);
    *object = nearest.object;
    return !nearest.distance && !nearest.is_freed;
}

bool is_programs_memory(const struct context *context, uint64_t address)
{
    struct object object;
    return find_object_at(context, address, &object) && !object.is_internal;
}

bool is_in_freed_memory(const struct context *context, uint64_t address)
{
    struct nearest nearest = find_nearest(context, address);
    return !nearest.distance && nearest.is_freed;
}

/* It is reported when the step is over, in place of the fault that hardware would have. */
static struct error *begin_stray(const struct visit *visit, unsigned lane, enum space space, uint64_t address)
{
    struct checked_grid *grid = visit->grid;
    if (grid->stray_access.message[0] || visit->traits->reported & bit_at(FINDING_BOUNDS))
        return NULL;
    grid->stray_lane = lane;
    describe_access(visit->op, space, address, &grid->stray_access);
    return &grid->stray_access;
}

static void append_object(const struct object *object, bool is_freed, struct error *text)
{
    enum space space = space_of(object->start);
    char name[256];
    if (object->name.length)
        kernel_display_name(object->name, name, sizeof name);
    if (space == SPACE_LOCAL)
        error_append(text, " the %" PRIu64 "-byte local array at 0x%x", object->bytes, (uint32_t)object->start);
    else if (object->name.length)
        error_append(text, " the %" PRIu64 "-byte %s %s", object->bytes,
                     space == SPACE_SHARED ? "shared array" : "variable", name);
    else if (space == SPACE_SHARED)
        error_append(text, " the %" PRIu64 " bytes of dynamic shared memory", object->bytes);
    else
        error_append(text, " the %s%" PRIu64 "-byte allocation at 0x%" PRIx64, is_freed ? "freed " : "", object->bytes,
                     object->start);
}

static void explain_stray(struct error *text, const struct touch *touch, const struct nearest *nearest)
{
    const struct object *object = &nearest->object;
    uint64_t end = object->start + object->bytes;
    if (nearest->distance == UINT64_MAX) {
        error_append(text, " is out of bounds: no allocation is near it");
        return;
    }
    if (nearest->is_freed && !nearest->distance)
        error_append(text, " is a use after free: it is in");
    else if (touch->address < object->start)
        error_append(text, " is out of bounds: it starts %" PRIu64 " B before", object->start - touch->address);
    else
        error_append(text, " is out of bounds: it ends %" PRIu64 " B after", touch->address + touch->bytes - end);
    append_object(object, nearest->is_freed, text);
}

void note_overrun(const struct visit *visit, const struct touch *touch, const struct object *meant)
{
    struct error *text = begin_stray(visit, touch->lane, touch->space, touch->address);
    if (text)
        explain_stray(text, touch, &(struct nearest){.object = *meant});
}

static void check_lifetime(const struct visit *visit, const struct touch *touch)
{
    struct error problem, text;
    if (lifetime_allows_use(visit->grid->context, visit->grid->work, touch->address, &problem) ||
        !finding_is_new(visit, FINDING_LIFETIME, visit->op, NULL))
        return;
    describe_access(visit->op, SPACE_GLOBAL, touch->address, &text);
    report_finding(visit, thread_of(visit, touch->lane), visit->op, "%s %s", text.message, problem.message);
}

const struct object *find_object(const struct visit *visit, const struct touch *touch)
{
    struct checked_grid *grid = visit->grid;
    for (const struct object *object = grid->objects; object < grid->objects + COUNT_OF(grid->objects); object++)
        if (object_holds(object, touch->address, touch->bytes))
            return object;
    struct nearest nearest = find_nearest(grid->context, touch->address);
    if (!nearest.is_freed && object_holds(&nearest.object, touch->address, touch->bytes)) {
        struct object *kept = &grid->objects[grid->next_object++ % COUNT_OF(grid->objects)];
        *kept = nearest.object;
        check_lifetime(visit, touch);
        return kept;
    }
    struct error *text = begin_stray(visit, touch->lane, SPACE_GLOBAL, touch->address);
    if (text)
        explain_stray(text, touch, &nearest);
    return NULL;
}

bool is_within(const struct visit *visit, const struct touch *touch, uint64_t offset, uint64_t limit)
{
    if (offset + touch->bytes <= limit)
        return true;
    struct error *text = begin_stray(visit, touch->lane, touch->space, offset);
    if (text)
        error_append(text, " is out of bounds: the %s has %" PRIu64 " bytes",
                     touch->space == SPACE_SHARED ? "CTA" : "thread", limit);
    return false;
}
