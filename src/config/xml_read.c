/* Reads a hardware file, and the files that it extends, against the table of parameters. */
#include "base/host/file.h"
#include "config/parameter.h"
#include "config/plugin.h"

#include <ctype.h>
#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 8 << 20, PATH_BYTES = 256 };

struct reader {
    struct hardware *hardware;
    const char *bundled_folder, *file;
    struct text source;
    unsigned depth;
    unsigned first_rank; /* parameters of this rank or higher were set by this file */
    bool malformed;
    struct error *error;
};

static bool read_file(struct reader reader);

/* libxml2 gives the line on which a start tag ends, and a tag may have an attribute on each of its lines. */
static long attribute_line(const struct reader *reader, const xmlNode *element, const char *name)
{
    long end_line = xmlGetLineNo(element), found = end_line, line = 1;
    char tag[PATH_BYTES];
    snprintf(tag, sizeof tag, "<%s", (const char *)element->name);
    size_t length = strlen(name), tag_length = strlen(tag);
    for (const char *at = reader->source.start; *at && line <= end_line; line += *at++ == '\n') {
        if (*at == '<' && strncmp(at, tag, tag_length) == 0)
            found = end_line;
        else if (at[1] == name[0] && isspace((unsigned char)*at) && strncmp(at + 1, name, length) == 0 &&
                 at[1 + length + strspn(at + 1 + length, " \t")] == '=')
            found = line + (*at == '\n');
    }
    return MIN(found, end_line);
}

/* The name directly below `element` on the way to a parameter; empty if the parameter lies elsewhere. */
static struct text name_below(struct text element, const struct parameter *parameter, bool *is_attribute)
{
    struct text rest = text_of(parameter->path);
    if (element.length &&
        (strncmp(rest.start, element.start, element.length) != 0 || rest.start[element.length] != '.'))
        return text_of("");
    rest = text_after(rest, element.length ? element.length + 1 : 0);
    struct text name = text_split(&rest, '.');
    *is_attribute = rest.length == 0;
    return name;
}

static bool has_child(struct text element, const char *name, bool as_attribute, struct nearest_name *nearest)
{
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        bool is_attribute = false;
        struct text below = name_below(element, &parameter_table[i], &is_attribute);
        if (!below.length || is_attribute != as_attribute)
            continue;
        if (text_is(below, name))
            return true;
        nearest_name_offer(nearest, below);
    }
    return false;
}

static struct text home_of_element(const char *name)
{
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        struct text element = path_parent(text_of(parameter_table[i].path));
        if (text_is(path_leaf(element), name))
            return path_parent(element).length ? path_parent(element) : text_of("gpu");
    }
    return text_of("");
}

static bool check_child(const struct reader *reader, const xmlNode *element, const char *path, const char *name,
                        bool is_attribute, long line)
{
    struct nearest_name nearest = {.typed = text_of(name)};
    if (has_child(text_of(path), name, is_attribute, &nearest))
        return true;
    if (is_attribute && !path[0]) {
        nearest_name_offer(&nearest, text_of("extends"));
        nearest_name_offer(&nearest, text_of("format"));
    }
    error_write(reader->error, "%s:%ld: <%s> has no %s \"%s\"", reader->file, line, (const char *)element->name,
                is_attribute ? "attribute" : "element", name);
    if (has_child(text_of(path), name, !is_attribute, &(struct nearest_name){.typed = nearest.typed}))
        error_append(reader->error, "; write it as an %s", is_attribute ? "element" : "attribute");
    else if (!is_attribute && home_of_element(name).length)
        error_append(reader->error, "; it belongs inside <%.*s>", TEXT_ARGUMENTS(home_of_element(name)));
    else if (!nearest_name_suggest(&nearest, reader->error))
        error_append(reader->error, "; \"heddle config show\" lists what there is");
    return false;
}

static bool read_attribute(struct reader *reader, const xmlNode *element, const char *path, const xmlAttr *attribute)
{
    const char *name = (const char *)attribute->name;
    if (attribute->ns || (!path[0] && (strcmp(name, "format") == 0 || strcmp(name, "extends") == 0)))
        return true;
    long line = attribute_line(reader, element, name);
    if (!check_child(reader, element, path, name, true, line))
        return false;

    char full_path[2 * PATH_BYTES], place[PATH_MAX + 32];
    snprintf(full_path, sizeof full_path, "%s%s%s", path, path[0] ? "." : "", name);
    snprintf(place, sizeof place, "%s:%ld", reader->file, line);
    const struct parameter *parameter = parameter_find(text_of(full_path));
    const struct origin *origin = &reader->hardware->origins[parameter - parameter_table];
    if (origin->rank >= reader->first_rank)
        return error_set(reader->error, "%s: %s was already given at %s", place, full_path, origin->place);

    xmlChar *value = xmlGetProp(element, attribute->name);
    bool assigned =
        parameter_assign(reader->hardware, parameter, text_of(value ? (char *)value : ""), place, reader->error);
    xmlFree(value);
    return assigned;
}

static bool read_item_attribute(const struct item_kind *kind, void *item, const xmlNode *element, const char *name,
                                struct error *error)
{
    struct nearest_name nearest = {.typed = text_of(name)};
    const struct parameter *attribute = kind->attributes;
    for (; attribute->path && strcmp(attribute->path, name) != 0; attribute++)
        nearest_name_offer(&nearest, text_of(attribute->path));
    if (!attribute->path) {
        error_write(error, "<%s> has no attribute \"%s\"", kind->name, name);
        for (bool is_close = nearest_name_suggest(&nearest, error); !is_close && attribute-- > kind->attributes;)
            error_append(error, "%s%s", attribute[1].path ? ", " : "; it has ", attribute->path);
        return false;
    }
    xmlChar *value = xmlGetProp(element, BAD_CAST name);
    bool assigned = item_assign(item, attribute, text_of(value ? (char *)value : ""), error);
    xmlFree(value);
    return assigned;
}

static bool is_empty(const xmlNode *element, struct error *error)
{
    for (const xmlNode *child = element->children; child; child = child->next)
        if (child->type != XML_COMMENT_NODE && !xmlIsBlankNode(child))
            return error_set(error, "<%s> holds nothing but attributes", (const char *)element->name);
    return true;
}

/* One with no name is named after its file. */
static bool read_plugin(const struct reader *reader, const xmlNode *element)
{
    xmlChar *given = xmlGetProp(element, BAD_CAST "name"), *file = xmlGetProp(element, BAD_CAST "file");
    const char *slash = strrchr(reader->file, '/');
    struct text folder = {reader->file, slash ? (size_t)(slash + 1 - reader->file) : 0};
    struct text base = text_of(file ? basename((const char *)file) : ""),
                name = given ? text_of((char *)given) : text_split(&base, '.');
    bool is_good =
        (given || file || error_set(reader->error, "<plugin> needs a file")) && is_empty(element, reader->error);
    if (!is_good)
        error_prepend(reader->error, "%s:%ld: ", reader->file, xmlGetLineNo(element));
    for (const xmlAttr *attribute = element->properties; attribute && is_good; attribute = attribute->next) {
        const char *key = (const char *)attribute->name;
        char place[PATH_MAX + 32];
        snprintf(place, sizeof place, "%s:%ld", reader->file, attribute_line(reader, element, key));
        xmlChar *value = xmlGetProp(element, attribute->name);
        is_good = strcmp(key, "name") == 0 ||
                  plugin_assign(reader->hardware, name, text_of(key), text_of(value ? (char *)value : ""), folder,
                                place, reader->error);
        xmlFree(value);
    }
    xmlFree(given);
    xmlFree(file);
    return is_good;
}

static bool read_item(const struct reader *reader, const struct item_kind *kind, const xmlNode *element)
{
    void *item =
        item_add(&reader->hardware->noc.lists, kind, reader->file, reader->hardware->layer, xmlGetLineNo(element));
    bool is_good = item || error_set(reader->error, "there can be at most %zu of <%s>", kind->capacity, kind->name);
    for (const xmlAttr *attribute = element->properties; attribute && is_good; attribute = attribute->next)
        is_good = read_item_attribute(kind, item, element, (const char *)attribute->name, reader->error);
    if (is_good && is_empty(element, reader->error) && item_finish(kind, item, reader->error))
        return true;
    error_prepend(reader->error, "%s:%ld: ", reader->file, xmlGetLineNo(element));
    return false;
}

static const struct item_kind *item_kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(item_kinds); i++)
        if (strcmp(item_kinds[i].name, name) == 0)
            return &item_kinds[i];
    return NULL;
}

static bool read_element(struct reader *reader, const xmlNode *element, const char *path)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        if (!read_attribute(reader, element, path, attribute))
            return false;
    for (const xmlNode *child = element->children; child; child = child->next) {
        if (child->type == XML_COMMENT_NODE || child->type == XML_PI_NODE || xmlIsBlankNode(child))
            continue;
        if (child->type != XML_ELEMENT_NODE)
            return error_set(reader->error, "%s:%ld: <%s> holds text; values go in attributes", reader->file,
                             xmlGetLineNo(element), (const char *)element->name);
        const char *name = (const char *)child->name;
        char child_path[PATH_BYTES];
        snprintf(child_path, sizeof child_path, "%s%s%s", path, path[0] ? "." : "", name);
        if (item_kind_of(name) && strcmp(path, "noc") != 0)
            return error_set(reader->error, "%s:%ld: <%s> belongs inside <noc>", reader->file, xmlGetLineNo(child),
                             name);
        bool is_plugin = strcmp(name, "plugin") == 0;
        if (is_plugin && path[0])
            return error_set(reader->error, "%s:%ld: <plugin> belongs inside <gpu>", reader->file, xmlGetLineNo(child));
        if (is_plugin            ? !read_plugin(reader, child)
            : item_kind_of(name) ? !read_item(reader, item_kind_of(name), child)
                                 : !check_child(reader, element, path, name, false, xmlGetLineNo(child)) ||
                                       !read_element(reader, child, child_path))
            return false;
    }
    return true;
}

/* A name with no folder and no ".xml" is a bundled GPU. A path is relative to the file that holds it, if any. */
static bool locate(const struct reader *reader, struct text name, char path[PATH_MAX])
{
    const char *slash = reader->file && name.start[0] != '/' ? strrchr(reader->file, '/') : NULL;
    if (!memchr(name.start, '/', name.length) && !memchr(name.start, '.', name.length)) {
        snprintf(path, PATH_MAX, "%s/%.*s.xml", reader->bundled_folder, (int)name.length, name.start);
        for (char *letter = strrchr(path, '/'); letter && *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (access(path, F_OK) == 0)
            return true;
    }
    snprintf(path, PATH_MAX, "%.*s%.*s", slash ? (int)(slash + 1 - reader->file) : 0, slash ? reader->file : "",
             (int)name.length, name.start);
    return access(path, F_OK) == 0 ||
           error_set(reader->error, "\"%s\" is neither a file nor a bundled GPU; \"heddle config list\" names those",
                     path);
}

static bool read_base(const struct reader *reader, const xmlNode *root, struct text name)
{
    char path[PATH_MAX];
    if (reader->depth == MAX_EXTENDS_DEPTH) {
        error_write(reader->error, "the files extend each other in a circle, or more than %d deep", MAX_EXTENDS_DEPTH);
    } else if (locate(reader, name, path)) {
        struct reader base = *reader;
        base.file = path;
        base.depth++;
        return read_file(base);
    }
    error_prepend(reader->error, "%s:%ld: extends: ", reader->file, attribute_line(reader, root, "extends"));
    return false;
}

/* A file that names no format is of the first. */
static bool read_format(const struct reader *reader, const xmlNode *root, uint64_t *version)
{
    xmlChar *format = xmlGetProp(root, BAD_CAST "format");
    *version = 1;
    bool known = !format || (quantity_parse(KIND_COUNT, text_of((char *)format), version, reader->error) &&
                             *version >= 1 && *version <= HARDWARE_FORMAT);
    if (!known)
        error_write(reader->error, "%s:%ld: format=\"%s\" is unknown; this Heddle reads formats up to %d", reader->file,
                    attribute_line(reader, root, "format"), (char *)format, HARDWARE_FORMAT);
    xmlFree(format);
    return known;
}

/* A file that gives no name is named after itself, not after what it extends. */
static bool name_after_file(const struct reader *reader)
{
    const char *slash = strrchr(reader->file, '/');
    struct text rest = text_of(slash ? slash + 1 : reader->file);
    struct text stem = text_split(&rest, '.');
    const struct parameter *name = parameter_find(text_of("name"));
    return parameter_assign(reader->hardware, name, stem, reader->file, reader->error) ||
           parameter_assign(reader->hardware, name, text_of("unnamed"), reader->file, reader->error);
}

/* A whole file of format 1, such as a run's config.xml, records an L2 that was split only if its slices divided evenly.
 */
static void migrate_from_format_1(struct hardware *hardware)
{
    if (hardware->l2.slices % hardware->l2.partitions)
        hardware->l2.partitions = 1;
}

static bool read_root(struct reader *reader, const xmlDoc *document)
{
    const xmlNode *root = xmlDocGetRootElement(document);
    if (document->intSubset)
        return error_set(reader->error, "%s: a hardware file cannot have a DOCTYPE", reader->file);
    if (!xmlStrEqual(root->name, BAD_CAST "gpu"))
        return error_set(reader->error, "%s:%ld: a hardware file starts with <gpu>, not <%s>", reader->file,
                         xmlGetLineNo(root), (const char *)root->name);
    uint64_t version = 0;
    if (!read_format(reader, root, &version))
        return false;
    xmlChar *base = xmlGetProp(root, BAD_CAST "extends");
    bool base_read = !base || read_base(reader, root, text_trim(text_of((char *)base)));
    bool is_whole = !base;
    xmlFree(base);
    if (!base_read)
        return false;
    reader->hardware->layer = is_whole ? BASE_LAYER : reader->hardware->layer + 1;
    if (!name_after_file(reader))
        return false;
    reader->first_rank = reader->hardware->last_rank + 1;
    if (!read_element(reader, root, ""))
        return false;
    if (is_whole && version == 1)
        migrate_from_format_1(reader->hardware);
    return true;
}

/* Later errors follow from the first. The pointer's constness differs between releases of libxml2. */
static void keep_first_error(void *context, const xmlError *cause)
{
    struct reader *reader = ((xmlParserCtxt *)context)->_private;
    if (reader->malformed || cause->level < XML_ERR_ERROR)
        return;
    reader->malformed = true;
    struct text message = text_trim(text_of(cause->message ? cause->message : "malformed XML"));
    error_write(reader->error, "%s:%d: %.*s", reader->file, cause->line, TEXT_ARGUMENTS(message));
}

static bool parse(struct reader *reader)
{
    if (reader->source.length > MAX_FILE_BYTES)
        return error_set(reader->error, "%s: a hardware file is at most %d MiB", reader->file, MAX_FILE_BYTES >> 20);
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        return error_set(reader->error, "out of memory");
    parser->_private = reader;
    parser->sax->serror = (xmlStructuredErrorFunc)keep_first_error;
    error_write(reader->error, "%s:1: the file is empty", reader->file);
    xmlDoc *document = xmlCtxtReadMemory(parser, reader->source.start, (int)reader->source.length, reader->file, NULL,
                                         XML_PARSE_NONET | XML_PARSE_BIG_LINES);
    bool read = document && !reader->malformed && read_root(reader, document);
    xmlFreeDoc(document);
    xmlFreeParserCtxt(parser);
    return read;
}

static bool read_file(struct reader reader)
{
    char *data = NULL;
    size_t size = 0;
    if (!file_read(reader.file, &data, &size, reader.error))
        return false;
    reader.source = (struct text){data, size};
    bool read = parse(&reader);
    free(data);
    return read;
}

static bool assume_additions(struct hardware *hardware, struct error *error)
{
    static const char *const additions[][2] = {
#define ADDED(path, value) {path, value},
#include "config/additions.def"
#undef ADDED
    };
    for (size_t i = 0; i < COUNT_OF(additions); i++)
        if (!parameter_assign(hardware, parameter_find(text_of(additions[i][0])), text_of(additions[i][1]),
                              "the default", error))
            return false;
    return true;
}

bool hardware_load(struct hardware *hardware, const char *name_or_path, const char *bundled_folder, struct error *error)
{
    memset(hardware, 0, sizeof *hardware);
    struct reader reader = {.hardware = hardware, .bundled_folder = bundled_folder, .error = error};
    char path[PATH_MAX];
    if (!assume_additions(hardware, error) || !locate(&reader, text_of(name_or_path), path))
        return false;
    reader.file = path;
    return read_file(reader);
}
