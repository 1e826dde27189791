#include "device/services/output.h"

#include "base/formats/archive.h"

#include <stdio.h>
#include <stdlib.h>

/* Hardware overwrites old output once its buffer is full. Here nothing is lost until this much is waiting. */
#define MAX_OUTPUT_BYTES (128 * MIB)

enum { STANDARD_OUTPUT, STANDARD_ERROR, BUFFERS };

struct output_buffer {
    char *text;
    size_t length, capacity;
    size_t taken; /* by the program; the buffer is emptied once that is all of it */
};

struct kernel_output {
    struct output_buffer buffers[BUFFERS];
    bool has_overflowed; /* since the user was last told so */
};

bool output_create(struct context *context)
{
    context->output = calloc(1, sizeof *context->output);
    return context->output != NULL;
}

void output_destroy(struct context *context)
{
    for (int i = 0; i < BUFFERS && context->output; i++)
        free(context->output->buffers[i].text);
    free(context->output);
}

/* Keeps up to date the flag that each reply carries. */
static void update_has_output(struct context *context)
{
    const struct output_buffer *buffers = context->output->buffers;
    context->has_output = buffers[STANDARD_OUTPUT].length || buffers[STANDARD_ERROR].length;
}

void output_archive(struct archive *archive, struct context *context)
{
    for (int i = 0; i < BUFFERS; i++) {
        struct output_buffer *buffer = &context->output->buffers[i];
        buffer->text = archive_block(archive, buffer->text, &buffer->length);
        buffer->capacity = MAX(buffer->capacity, buffer->length);
        ARCHIVE(archive, buffer->taken);
        archive_require(archive, buffer->taken <= buffer->length);
    }
    ARCHIVE(archive, context->output->has_overflowed);
    update_has_output(context);
}

/* Makes room for a buffer to be `length` long. Returns false if that is too much. */
static bool make_room(struct output_buffer *buffer, size_t length)
{
    if (length <= buffer->capacity)
        return true;
    char *larger = length <= MAX_OUTPUT_BYTES ? realloc(buffer->text, 2 * length) : NULL;
    if (!larger)
        return false;
    buffer->text = larger;
    buffer->capacity = 2 * length;
    return true;
}

void output_append(struct context *context, bool is_error, struct text text)
{
    struct output_buffer *buffer = &context->output->buffers[is_error ? STANDARD_ERROR : STANDARD_OUTPUT];
    if (!text.length)
        return;
    if (!make_room(buffer, buffer->length + text.length)) {
        context->output->has_overflowed = true;
        return;
    }
    memcpy(buffer->text + buffer->length, text.start, text.length);
    buffer->length += text.length;
    update_has_output(context);
}

static void empty(struct context *context, struct output_buffer *buffer)
{
    buffer->taken = 0;
    buffer->length = 0;
    update_has_output(context);
}

enum status handle_take_output(struct request *request)
{
    struct context *context = request->context;
    struct kernel_output *output = context->output;
    if (output->has_overflowed)
        system_report(context->system, "kernels printed more than %d MiB between two waits; the rest was dropped",
                      (int)(MAX_OUTPUT_BYTES / MIB));
    output->has_overflowed = false;
    bool is_error = !output->buffers[STANDARD_OUTPUT].length;
    struct output_buffer *buffer = &output->buffers[is_error ? STANDARD_ERROR : STANDARD_OUTPUT];
    size_t bytes = MIN(buffer->length - buffer->taken, MAX_PAYLOAD_BYTES);
    request->reply.values[0] = is_error;
    request->reply.payload_bytes = (uint32_t)bytes;
    request->reply_payload = bytes ? buffer->text + buffer->taken : NULL;
    buffer->taken += bytes;
    if (buffer->taken == buffer->length)
        empty(context, buffer);
    return STATUS_OK;
}

void output_discard(struct context *context)
{
    for (int i = 0; i < BUFFERS; i++)
        empty(context, &context->output->buffers[i]);
}

/* The text may be far longer than `system_report` allows. */
void output_report(const struct context *context)
{
    const struct system_options *options = &context->system->options;
    for (int i = 0; i < BUFFERS; i++) {
        const struct output_buffer *buffer = &context->output->buffers[i];
        int length = (int)(buffer->length - buffer->taken);
        if (!length)
            continue;
        if (buffer->text[buffer->length - 1] == '\n')
            length--;
        char *message = NULL;
        int written = asprintf(&message, "a process ended before it had this output of its kernels:\n%.*s", length,
                               buffer->text + buffer->taken);
        if (written < 0)
            continue;
        options->report(options->listener, message);
        free(message);
    }
}
