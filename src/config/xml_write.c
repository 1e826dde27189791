/* Writes hardware with every parameter spelt out, so that the file depends on no other. */
#include "config/items.h"
#include "config/plugin.h"

#include <libxml/tree.h>
#include <libxml/xpath.h>

/* The identity of hardware leaves out a parameter that has its default, except for these, which the first sweeps
 * included. This is part of the format of sweep.json: never add to it. */
static const char always_in_identity[] =
    "child-launch-latency ctas-per-cycle dram.bank-groups dram.base dram.burst dram.energy dram.location "
    "dram.refresh-by-bank dram.row-bus dram.row-energy dram.timing.ccd-l dram.timing.faw dram.timing.refi "
    "dram.timing.rfc dram.timing.rrd-l dram.timing.rtw dram.timing.wtr-l dram.write-batch dram.write-tail "
    "first-set-up host.dma-burst host.register-latency kernel-set-up l2.crossing-latency l2.energy "
    "l2.keeps-copies l2.partitions l2.write-width l2.writes noc.energy noc.router.internal-speedup "
    "noc.router.kind noc.router.speculative pending-launches sm.bank-imbalance sm.constant-cache.miss-latency "
    "sm.constant-cache.size sm.fp32.energy sm.fp64.energy sm.fp64.sharers sm.guard-latency "
    "sm.instruction-cache.miss-latency sm.instruction-cache.prefetch sm.instruction-cache.size sm.int.energy "
    "sm.l1.energy sm.l1.write-allocate sm.lsu.operand-latency sm.lsu.sub-core-queue sm.register-banks "
    "sm.sfu.energy sm.shared.energy sm.shared.remote-latency sm.shared.try-wait sm.special-register-latency "
    "sm.static-power sm.tensor.energy sm.texture-latency sm.tlb.entries sm.tlb.miss-latency "
    "sm.warp-launch-interval static-power";

/* Finds the child of that name, and adds it if there is none. */
static xmlNode *need_child(xmlNode *parent, const char *name)
{
    for (xmlNode *child = parent->last; child; child = child->prev)
        if (xmlStrEqual(child->name, BAD_CAST name))
            return child;
    return xmlNewChild(parent, NULL, BAD_CAST name, NULL);
}

/* Finds the element at a path such as "sm.l1", and adds whatever is missing on the way. */
static xmlNode *need_element(xmlNode *root, struct text path)
{
    xmlNode *element = root;
    while (element && path.length) {
        char name[NAME_BYTES];
        struct text step = text_split(&path, '.');
        snprintf(name, sizeof name, "%.*s", TEXT_ARGUMENTS(step));
        element = need_child(element, name);
    }
    return element;
}

static void write_parameter(xmlNode *root, const struct hardware *hardware, const struct parameter *parameter)
{
    struct text path = text_of(parameter->path);
    char value[VALUE_BYTES];
    if (text_is(path, "l2.partitions"))
        quantity_format(KIND_COUNT, l2_partitions(&hardware->l2), value, sizeof value);
    else
        parameter_format(hardware, parameter, value);
    xmlNewProp(need_element(root, path_parent(path)), BAD_CAST path_leaf(path).start, BAD_CAST value);
}

static void write_item(xmlNode *noc, const struct item_kind *kind, const void *item)
{
    xmlNode *element = xmlNewChild(noc, NULL, BAD_CAST kind->name, NULL);
    for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++) {
        char value[VALUE_BYTES];
        bool is_given = item_format(item, attribute, value);
        if (is_given)
            xmlNewProp(element, BAD_CAST attribute->path, BAD_CAST value);
    }
}

static void write_items(xmlNode *root, const struct noc_lists *lists)
{
    xmlNode *noc = need_element(root, text_of("noc"));
    for (const struct item_kind *kind = item_kinds; kind < item_kinds + ITEM_KINDS; kind++)
        for (size_t i = 0; item_at(lists, kind, i); i++)
            write_item(noc, kind, item_at(lists, kind, i));
}

static void write_plugin(xmlNode *root, const struct plugin *plugin)
{
    xmlNode *element = xmlNewChild(root, NULL, BAD_CAST "plugin", NULL);
    xmlNewProp(element, BAD_CAST "name", BAD_CAST plugin->name);
    xmlNewProp(element, BAD_CAST "file", BAD_CAST plugin->file);
    for (size_t i = 0; i < plugin->setting_count; i++) {
        xmlChar *value = xmlXPathCastNumberToString(plugin->settings[i].value);
        xmlNewProp(element, BAD_CAST plugin->settings[i].name, value);
        xmlFree(value);
    }
}

/* The oldest format that means this hardware. A sweep knows its hardware by this text, so it changes only if it must.
 */
static const char *oldest_format(const struct hardware *hardware)
{
    bool has_uneven_partitions = hardware->l2.slices % l2_partitions(&hardware->l2) != 0;
    return has_uneven_partitions ? "2" : "1";
}

static bool is_in_identity(const struct hardware *hardware, const struct parameter *parameter)
{
    return !parameter_has_default_value(hardware, parameter) || parameter_is_among(parameter, always_in_identity);
}

static void write_document(FILE *stream, const struct hardware *hardware, bool only_identity)
{
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlNode *root = xmlNewDocNode(document, NULL, BAD_CAST "gpu", NULL);
    xmlDocSetRootElement(document, root);
    xmlNewProp(root, BAD_CAST "format", BAD_CAST oldest_format(hardware));
    FOR_EACH_PARAMETER(parameter)
        if (!only_identity || is_in_identity(hardware, parameter))
            write_parameter(root, hardware, parameter);
    write_items(root, &hardware->noc_lists);
    FOR_EACH_PLUGIN(plugin, hardware)
        write_plugin(root, plugin);

    xmlChar *text = NULL;
    int length = 0;
    xmlDocDumpFormatMemoryEnc(document, &text, &length, "UTF-8", 1);
    fwrite(text, 1, (size_t)length, stream);
    xmlFree(text);
    xmlFreeDoc(document);
}

void hardware_write(FILE *stream, const void *hardware)
{
    write_document(stream, hardware, false);
}

void hardware_write_identity(FILE *stream, const struct hardware *hardware)
{
    write_document(stream, hardware, true);
}
