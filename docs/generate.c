/* Keeps the schema, and the manual's tables, in step with the declarations in the code.
 * Usage: generate --write|--check SOURCE_FOLDER */
#include "base/host/file.h"
#include "config/items.h"
#include "protocol/fat_binary.h"
#include "ptx/isa/form.h"
#include "results/statistics.h"

#include <limits.h>
#include <stdlib.h>

/* Each POLICY row names the list of its policies: pointers to structs whose first member is the name. */
#define POLICY(path, field, list, ...) extern const char *const *const list[];
#include "generated/declarations.def"

static const struct {
    const char *path;
    const void *table;
} policy_tables[] = {
#define POLICY(path, field, list, ...) {path, list},
#include "generated/declarations.def"
};

static void write_values(FILE *out, const struct parameter *parameter)
{
    char least[VALUE_BYTES], most[VALUE_BYTES];
    quantity_format(parameter->kind, parameter->least, least, sizeof least);
    quantity_format(parameter->kind, parameter->most, most, sizeof most);
    if (parameter->kind == KIND_TEXT)
        fputs("text", out);
    else if (parameter->kind == KIND_FLAG)
        fputs("`true`, `false`", out);
    else if (parameter->kind == KIND_CHOICE)
        fprintf(out, "one of `%s`", parameter->choices);
    else if (parameter->kind == KIND_ADDRESS)
        fputs("an address", out);
    else if (parameter->kind != KIND_POLICY)
        fprintf(out, "%s%s to %s%s", parameter->kind == KIND_SIZES ? "a list, each " : "", least, most,
                parameter->kind == KIND_CYCLES ? " cycles" : "");
    for (size_t i = 0; i < COUNT_OF(policy_tables); i++) {
        const char *const *const *policies = policy_tables[i].table;
        for (size_t j = 0; strcmp(policy_tables[i].path, parameter->path) == 0 && policies[j]; j++)
            fprintf(out, "%s`%s`", j ? ", " : "", *policies[j]);
    }
}

static void write_parameters(FILE *out)
{
    fputs("| path | values | meaning |\n|---|---|---|\n", out);
    for (const struct parameter *parameter = parameter_table; parameter < parameter_table + PARAMETER_COUNT;
         parameter++) {
        fprintf(out, "| `%s` | ", parameter->path);
        write_values(out, parameter);
        fprintf(out, " | %s |\n", parameter->description);
    }
}

static void write_counters(FILE *out)
{
    fputs("| name | modes | meaning | in Nsight Compute |\n|---|---|---|---|\n", out);
    for (const struct counter_info *info = counter_table; info < counter_table + COUNTER_COUNT; info++)
        fprintf(out, info->nsight_metric ? "| `%s` | %s | %s | `%s` |\n" : "| `%s` | %s | %s | %s|\n", info->name,
                info->is_functional ? "both" : "timing", info->description, info->nsight_metric ?: "");
}

static bool is_first_of_its_name(const struct form *form)
{
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *other = *table; other->syntax; other++)
            if (text_equals(form_name(other), form_name(form)))
                return other == form;
    return false;
}

/* A line for each table that brings new names. */
static void write_instructions(FILE *out)
{
    for (const struct form *const *table = form_tables; *table; table++) {
        unsigned names = 0;
        for (const struct form *form = *table; form->syntax; form++)
            if (is_first_of_its_name(form))
                fprintf(out, "%s `%.*s`", names++ ? "" : "-", TEXT_ARGUMENTS(form_name(form)));
        fputs(names ? "\n" : "", out);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* In order, as a paragraph. cuBLAS's twins for 64-bit sizes go without saying. */
static void write_names(FILE *out, const char **names, size_t count)
{
    enum { WIDTH = 120 };
    qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0, column = 0; i < count; i++) {
        if (strstr(names[i], "_64"))
            continue;
        if (column + strlen(names[i]) + 3 > WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += (size_t)fprintf(out, "%s`%s`", column ? " " : "", names[i]);
    }
    fputc('\n', out);
}

static void write_closed_libraries(FILE *out)
{
    const char *names[COUNT_OF(closed_libraries)];
    memcpy((void *)names, (const void *)closed_libraries, sizeof names);
    write_names(out, names, COUNT_OF(names));
}

#define CUDA_MAJOR 12 /* the one with more functions */
#define UNSUPPORTED(name) #name,
#define UNSUPPORTED_WITH_TWIN(name, suffix) #name,
#define ONE(name) "cublas" #name,

static void write_refused_runtime(FILE *out)
{
    const char *names[] = {
#include "cuda/runtime/unsupported.def"
    };
    write_names(out, names, COUNT_OF(names));
}

static void write_refused_driver(FILE *out)
{
    const char *names[] = {
#include "cuda/driver/unsupported.def"
    };
    write_names(out, names, COUNT_OF(names));
}

static void write_refused_blas(FILE *out)
{
    const char *names[] = {
#include "cuda/blas/unsupported.def"
    };
    write_names(out, names, COUNT_OF(names));
}

static bool lies_below(struct text element, const char *path)
{
    return !element.length || (strncmp(path, element.start, element.length) == 0 && path[element.length] == '.');
}

static void write_attribute(FILE *out, const struct parameter *parameter, int indent)
{
    fprintf(out,
            "%*s    <xs:attribute name=\"%s\"><xs:annotation><xs:documentation>%s</xs:documentation>"
            "</xs:annotation></xs:attribute>\n",
            indent, "", path_leaf(text_of(parameter->path)).start, parameter->description);
}

static void write_item_elements(FILE *out, int indent)
{
    for (const struct item_kind *kind = item_kinds; kind < item_kinds + COUNT_OF(item_kinds); kind++) {
        fprintf(out, "%*s<xs:element name=\"%s\">\n%*s  <xs:complexType>\n", indent, "", kind->name, indent, "");
        for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++)
            write_attribute(out, attribute, indent);
        fprintf(out, "%*s  </xs:complexType>\n%*s</xs:element>\n", indent, "", indent, "");
    }
}

static void write_items(FILE *out)
{
    fputs("| element | attribute | values | meaning |\n|---|---|---|---|\n", out);
    for (const struct item_kind *kind = item_kinds; kind < item_kinds + COUNT_OF(item_kinds); kind++)
        for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++) {
            fprintf(out, "| `%s` | `%s` | ", kind->name, attribute->path);
            write_values(out, attribute);
            fprintf(out, " | %s |\n", attribute->description);
        }
}

/* Values are strings to the schema, since Heddle takes units in any spelling. */
static void write_element(FILE *out, struct text element, int indent)
{
    struct text name = element.length ? path_leaf(element) : text_of("gpu"), previous = element;
    fprintf(out, "%*s<xs:element name=\"%.*s\">\n", indent, "", TEXT_ARGUMENTS(name));
    fprintf(out, "%*s  <xs:complexType>\n%*s    <xs:choice minOccurs=\"0\" maxOccurs=\"unbounded\">\n", indent, "",
            indent, "");
    for (const struct parameter *parameter = parameter_table; parameter < parameter_table + PARAMETER_COUNT;
         parameter++) {
        struct text parent = path_parent(text_of(parameter->path));
        if (!lies_below(element, parameter->path) || text_equals(parent, element))
            continue;
        while (!text_equals(path_parent(parent), element))
            parent = path_parent(parent);
        if (!text_equals(parent, previous))
            write_element(out, parent, indent + 6);
        previous = parent;
    }
    if (text_is(element, "noc"))
        write_item_elements(out, indent + 6);
    if (!element.length)
        fputs("        <xs:element name=\"plugin\"><xs:complexType><xs:anyAttribute "
              "processContents=\"skip\"/></xs:complexType></xs:element>\n",
              out);
    fprintf(out, "%*s    </xs:choice>\n", indent, "");
    if (!element.length)
        fputs("      <xs:attribute name=\"format\" type=\"xs:positiveInteger\"/>\n      <xs:attribute "
              "name=\"extends\"/>\n",
              out);
    for (const struct parameter *parameter = parameter_table; parameter < parameter_table + PARAMETER_COUNT;
         parameter++)
        if (text_equals(path_parent(text_of(parameter->path)), element))
            write_attribute(out, parameter, indent);
    fprintf(out, "%*s  </xs:complexType>\n%*s</xs:element>\n", indent, "", indent, "");
}

static void write_schema(FILE *out)
{
    write_element(out, text_of(""), 2);
}

static void write_text(FILE *out, const void *text)
{
    fputs(text, out);
}

/* Replaces what lies between the marker that starts so and the next end marker. */
static bool update(const char *path, const char *start, void (*write)(FILE *out), bool only_checks, struct error *error)
{
    char *old = NULL, *fresh = NULL;
    size_t size = 0;
    if (!file_read(path, &old, &size, error))
        return false;
    const char *marker = strstr(old, start), *end = marker ? strstr(marker, "\n<!-- end -->") : NULL;
    FILE *out = end ? open_memstream(&fresh, &size) : NULL;
    if (out) {
        fwrite(old, 1, (size_t)(marker - old) + strcspn(marker, "\n") + 1, out);
        write(out);
        fputs(end + 1, out);
        fclose(out);
    }
    error_write(error, "%s %s", path, fresh ? "is out of date; run \"make reference\"" : "has lost its markers");
    bool current =
        fresh && (strcmp(old, fresh) == 0 || (!only_checks && file_write_atomically(path, write_text, fresh, error)));
    free(fresh);
    free(old);
    return current;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *path, *marker;
        void (*write)(FILE *out);
    } files[] = {{"docs/reference/hardware.md", "<!-- generated", write_parameters},
                 {"docs/reference/network.md", "<!-- generated", write_items},
                 {"docs/reference/results.md", "<!-- generated", write_counters},
                 {"docs/reference/compatibility.md", "<!-- generated: closed libraries", write_closed_libraries},
                 {"docs/reference/compatibility.md", "<!-- generated: instructions", write_instructions},
                 {"docs/reference/compatibility.md", "<!-- generated: runtime", write_refused_runtime},
                 {"docs/reference/compatibility.md", "<!-- generated: driver", write_refused_driver},
                 {"docs/reference/compatibility.md", "<!-- generated: cuBLAS", write_refused_blas},
                 {"xml/gpu.xsd", "<!-- generated", write_schema}};
    struct error error = {"usage: generate --write|--check SOURCE_FOLDER"};
    bool succeeded = argc == 3;
    for (size_t i = 0; i < COUNT_OF(files) && succeeded; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", argv[2], files[i].path);
        succeeded = update(path, files[i].marker, files[i].write, strcmp(argv[1], "--write") != 0, &error);
    }
    if (!succeeded)
        fprintf(stderr, "%s\n", error.message);
    return !succeeded;
}
