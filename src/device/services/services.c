/* What a context provides to its kernels (the buffers behind printf, and the heap behind malloc), and their limits. */
#include "device/internal.h"

#include <stdlib.h>

/* Hardware overwrites old output once its buffer is full. Here nothing is lost until this much is waiting. */
#define MAX_OUTPUT_BYTES (128 * MIB)

enum { HEAP_GRANULE = 16 };

static void append(struct context *context, struct output *output, const char *text, size_t length)
{
    if (output->length + length > output->capacity) {
        size_t capacity = 2 * (output->length + length);
        char *larger = output->length + length <= MAX_OUTPUT_BYTES ? realloc(output->text, capacity) : NULL;
        context->output_overflowed |= !larger;
        if (!larger)
            return;
        output->text = larger;
        output->capacity = capacity;
    }
    memcpy(output->text + output->length, text, length);
    output->length += length;
}

static struct context *enter(struct kernel_services *services)
{
    struct context *context = CONTAINER_OF(services, struct context, services);
    pthread_mutex_lock(&context->device->services_lock);
    return context;
}

static uint64_t leave(struct context *context, uint64_t result)
{
    pthread_mutex_unlock(&context->device->services_lock);
    return result;
}

bool heap_create(struct context *context, const struct range *whole)
{
    return ranges_init(&context->heap, whole->start, whole->bytes, HEAP_GRANULE);
}

uint64_t heap_allocate(struct context *context, uint64_t bytes)
{
    if (!context->heap.first) {
        /* Guards must not make a heap run out that otherwise would not. */
        uint64_t room =
            context->limits[LIMIT_HEAP] *
            (context->shadow && context->limits[LIMIT_HEAP] <= 64 * MIB ? 1 + GUARD_BYTES / HEAP_GRANULE : 1);
        const struct range *whole = memory_allocate(&context->memory, room, 1, MEMORY_DEVICE | MEMORY_MODULE);
        if (whole)
            heap_create(context, whole);
    }
    const struct range *range =
        bytes > context->limits[LIMIT_HEAP]
            ? NULL
            : ranges_take(&context->heap, bytes, HEAP_GRANULE, context->shadow && !context->is_replayed);
    if (range && context->shadow)
        shadow_note_allocation(context->shadow, range);
    return range ? range->start : 0;
}

bool heap_release(struct context *context, uint64_t address)
{
    struct range *range = ranges_find(&context->heap, address);
    bool valid = range && range->start == address;
    context->memory.frees += valid;
    if (valid)
        ranges_give_back(&context->heap, range);
    return valid;
}

uint64_t context_string(struct context *context, const char *text)
{
    FOR_EACH_ITEM(kept, &context->strings)
        if (kept->text == text)
            return kept->address;
    size_t bytes = strlen(text) + 1;
    const struct range *range = memory_allocate(&context->memory, bytes, 1, MEMORY_DEVICE | MEMORY_MODULE);
    if (!range || !LIST_APPEND(&context->strings, (struct kept_string){text, range->start}))
        return 0;
    memcpy(memory_view(&context->memory, range->start, bytes), text, bytes);
    return range->start;
}

static void print(struct kernel_services *services, bool is_error, const char *text, size_t length)
{
    struct context *context = enter(services);
    if (length)
        append(context, &context->outputs[is_error], text, length);
    leave(context, 0);
}

static uint64_t allocate(struct kernel_services *services, uint64_t bytes)
{
    struct context *context = enter(services);
    return leave(context, heap_allocate(context, bytes));
}

static bool release(struct kernel_services *services, uint64_t address)
{
    struct context *context = enter(services);
    return leave(context, heap_release(context, address));
}

static uint64_t call_runtime(struct kernel_services *services, const struct runtime_call *call)
{
    struct context *context = enter(services);
    return leave(context, device_runtime_call(context, call));
}

void services_init(struct context *context)
{
    context->services = (struct kernel_services){print, allocate, release, call_runtime};
    /* CUDA's defaults. */
    context->limits[LIMIT_STACK] = KIB;
    context->limits[LIMIT_PRINT_BUFFER] = MIB;
    context->limits[LIMIT_HEAP] = 8 * MIB;
    context->limits[LIMIT_SYNC_DEPTH] = 2;
    context->limits[LIMIT_L2_FETCH] = 64;
    context->limits[LIMIT_PENDING_LAUNCHES] = context->device->options.hardware->pending_launches;
}

void services_destroy(struct context *context)
{
    free(context->strings.items);
    ranges_destroy(&context->heap);
    free(context->outputs[0].text);
    free(context->outputs[1].text);
}

bool services_have_output(const struct context *context)
{
    return context->outputs[0].length || context->outputs[1].length;
}

void services_report_output(struct context *context)
{
    const struct device_options *options = &context->device->options;
    for (struct output *output = context->outputs; output < context->outputs + COUNT_OF(context->outputs); output++) {
        int length = (int)(output->length - output->taken);
        char *message = NULL;
        if (!length)
            continue;
        length -= output->text[output->length - 1] == '\n';
        if (asprintf(&message, "a process ended before it had this output of its kernels:\n%.*s", length,
                     output->text + output->taken) < 0)
            continue;
        options->report(options->listener, message);
        free(message);
    }
}

enum status take_output(struct request *request)
{
    struct context *context = request->context;
    if (context->output_overflowed)
        device_report(context->device, "kernels printed more than %d MiB between two waits; the rest was dropped",
                      (int)(MAX_OUTPUT_BYTES / MIB));
    context->output_overflowed = false;
    bool is_error = !context->outputs[0].length;
    struct output *output = &context->outputs[is_error];
    size_t bytes = MIN(output->length - output->taken, MAX_PAYLOAD_BYTES);
    request->reply.values[0] = is_error;
    request->reply.payload_bytes = (uint32_t)bytes;
    request->reply_payload = bytes ? output->text + output->taken : NULL;
    output->taken += bytes;
    if (output->taken == output->length)
        output->taken = output->length = 0;
    return STATUS_OK;
}

enum status access_limit(struct request *request)
{
    struct context *context = request->context;
    uint32_t which = request->command->limit.which;
    uint64_t value = request->command->limit.value;
    if (which >= LIMIT_COUNT)
        return STATUS_UNSUPPORTED_LIMIT;
    if (request->command->limit.changes) {
        if ((which == LIMIT_HEAP && context->heap.first) || (which == LIMIT_STACK && value > MAX_LOCAL_BYTES))
            return STATUS_INVALID_VALUE;
        context->limits[which] = value;
    }
    request->reply.values[0] = context->limits[which];
    return STATUS_OK;
}
