#include "results/files/profile_file.h"

#include "base/host/file.h"
#include "results/files/members.h"
#include "results/results.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { CONTEXT_LINES = 6, LARGEST_SOURCE_BYTES = 4 << 20 };

static int by_ptx_place(const void *left, const void *right)
{
    const struct op_profile *a = left, *b = right;
    int order = strcmp(a->ptx_file, b->ptx_file);
    return order ? order : (a->ptx_line > b->ptx_line) - (a->ptx_line < b->ptx_line);
}

static int by_source_place(const void *left, const void *right)
{
    const struct op_profile *a = left, *b = right;
    int order = strcmp(a->source_file ?: "", b->source_file ?: "");
    return order ? order : (a->source_line > b->source_line) - (a->source_line < b->source_line);
}

/* The entry of one instruction, whose operations run from `first` to `end`. Null if it had no issue slot. */
static json_t *instruction_json(const struct op_profile *first, const struct op_profile *end)
{
    json_t *object = NULL;
    for (int use = 0; use < SLOT_idle; use++) {
        uint64_t slots = 0;
        for (const struct op_profile *op = first; op < end; op++)
            slots += op->slots[use];
        if (slots && !object)
            object = json_pack("{s:o, s:I, s:o*, s:o*}", "ptx_file", text_json(text_of(first->ptx_file)), "ptx_line",
                               (json_int_t)first->ptx_line, "file",
                               first->source_file ? text_json(text_of(first->source_file)) : NULL, "line",
                               first->source_file ? json_integer(first->source_line) : NULL);
        if (slots)
            json_object_set_new(object, counter_of_slot_use(use)->name, json_integer((json_int_t)slots));
    }
    return object;
}

/* Writes an entry for each PTX instruction. Unrolling makes several operations of one, and those are summed. */
static void write_instructions(FILE *stream, struct op_profile *ops, size_t count)
{
    qsort(ops, count, sizeof *ops, by_ptx_place);
    const char *separator = "\n   ";
    for (const struct op_profile *first = ops, *end = ops; first < ops + count; first = end) {
        while (end < ops + count && by_ptx_place(first, end) == 0)
            end++;
        json_t *instruction = instruction_json(first, end);
        if (instruction) {
            write_json_value(stream, separator, instruction);
            separator = ",\n   ";
        }
    }
}

static void add_excerpt(json_t *excerpts, struct excerpt excerpt)
{
    json_array_append_new(excerpts, json_pack("{s:o, s:I, s:o}", "file", text_json(text_of(excerpt.file)), "first_line",
                                              (json_int_t)excerpt.first_line, "text", text_json(excerpt.text)));
}

/* Adds the lines of one source file that are near those of these operations, which are in order. The file may be gone.
 */
static void add_source_file(json_t *excerpts, const struct op_profile *op, const struct op_profile *end)
{
    struct stat status;
    struct error ignored;
    char *data = NULL;
    size_t size = 0;
    if (stat(op->source_file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_SOURCE_BYTES ||
        !file_read(op->source_file, &data, &size, &ignored))
        return;
    struct excerpt excerpt = {.file = op->source_file};
    struct text rest = {data, size};
    for (uint64_t line = 1; rest.length && op < end; line++) {
        struct text text = text_split(&rest, '\n');
        while (op < end && (!op->source_line || (uint64_t)op->source_line + CONTEXT_LINES < line))
            op++;
        if (op < end && op->source_line <= line + CONTEXT_LINES) {
            if (!excerpt.text.start)
                excerpt = (struct excerpt){excerpt.file, (uint32_t)line, text};
            excerpt.text.length = (size_t)(text.start + text.length - excerpt.text.start);
        } else if (excerpt.text.start) {
            add_excerpt(excerpts, excerpt);
            excerpt.text.start = NULL;
        }
    }
    if (excerpt.text.start)
        add_excerpt(excerpts, excerpt);
    free(data);
}

static json_t *source_json(struct op_profile *ops, size_t count)
{
    json_t *excerpts = json_array();
    qsort(ops, count, sizeof *ops, by_source_place);
    for (const struct op_profile *first = ops, *end = ops; first < ops + count; first = end) {
        while (end < ops + count && end->source_file == first->source_file)
            end++;
        if (first->source_file)
            add_source_file(excerpts, first, end);
    }
    return excerpts;
}

static void write_profile(FILE *stream, const struct kernel_profile *profile)
{
    struct op_profile *ops = malloc(profile->count * sizeof *ops);
    size_t count = ops ? profile->count : 0;
    for (size_t i = 0; i < count; i++) {
        ops[i] = profile->ops[i];
        for (const struct kernel_profile *copy = profile->next_copy; copy; copy = copy->next_copy)
            for (int use = 0; use < SLOT_idle; use++)
                ops[i].slots[use] += copy->ops[i].slots[use];
    }
    json_t *ptx = json_array();
    FOR_EACH_ITEM(excerpt, &profile->ptx)
        add_excerpt(ptx, *excerpt);
    write_json_value(stream, "{\"name\": ", text_json(text_of(profile->name)));
    fputs(", \"instructions\": [", stream);
    if (count)
        write_instructions(stream, ops, count);
    write_json_value(stream, "],\n   \"ptx\": ", ptx);
    write_json_value(stream, ",\n   \"source\": ", count ? source_json(ops, count) : json_array());
    fputc('}', stream);
    free(ops);
}

void write_profiles(FILE *stream, const void *subject)
{
    const struct results *results = subject;
    write_json_value(stream, "{\"format\": ", json_integer(PROFILE_FORMAT));
    if (results->is_sampled)
        fputs(", \"sampled\": true", stream);
    fputs(", \"kernels\": [", stream);
    FOR_EACH_ITEM(profile, &results->profiles) {
        fputs(profile == results->profiles.items ? "\n  " : ",\n  ", stream);
        write_profile(stream, *profile);
    }
    fputs("\n ]}\n", stream);
}
