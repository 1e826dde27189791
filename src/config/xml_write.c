/* Writes hardware with every parameter spelt out, so that the file depends on no other. */
#include "config/parameter.h"
#include "config/plugin.h"

#include <libxml/tree.h>
#include <libxml/xpath.h>

static xmlNode *element_at(xmlNode *root, struct text path)
{
    xmlNode *element = root;
    while (element && path.length) {
        char name[NAME_BYTES];
        struct text step = text_split(&path, '.');
        snprintf(name, sizeof name, "%.*s", TEXT_ARGUMENTS(step));
        /* The table keeps an element's parameters together, so only the newest child can be the one. */
        bool exists = element->last && xmlStrEqual(element->last->name, BAD_CAST name);
        element = exists ? element->last : xmlNewChild(element, NULL, BAD_CAST name, NULL);
    }
    return element;
}

static void write_items(xmlNode *noc, const struct noc_lists *lists)
{
    char value[VALUE_BYTES];
    for (const struct item_kind *kind = item_kinds; kind < item_kinds + COUNT_OF(item_kinds); kind++)
        for (size_t i = 0; item_at(lists, kind, i); i++) {
            xmlNode *element = xmlNewChild(noc, NULL, BAD_CAST kind->name, NULL);
            for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++)
                if (item_format(item_at(lists, kind, i), attribute, value))
                    xmlNewProp(element, BAD_CAST attribute->path, BAD_CAST value);
        }
}

static void write_plugins(xmlNode *root, const struct hardware *hardware)
{
    FOR_EACH_PLUGIN(plugin, hardware) {
        xmlNode *element = xmlNewChild(root, NULL, BAD_CAST "plugin", NULL);
        xmlNewProp(element, BAD_CAST "name", BAD_CAST plugin->name);
        xmlNewProp(element, BAD_CAST "file", BAD_CAST plugin->file);
        for (const struct plugin_setting *setting = plugin->settings;
             setting < plugin->settings + plugin->setting_count; setting++) {
            xmlChar *value = xmlXPathCastNumberToString(setting->value);
            xmlNewProp(element, BAD_CAST setting->name, value);
            xmlFree(value);
        }
    }
}

/* The oldest format that means this hardware. Sweeps know their hardware by this text, so it changes only if it must.
 */
static int format_for(const struct hardware *hardware)
{
    return hardware->l2.slices % l2_partitions(&hardware->l2) ? 2 : 1;
}

void hardware_write(FILE *stream, const void *subject)
{
    const struct hardware *hardware = subject;
    char value[VALUE_BYTES];
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlNode *root = xmlNewDocNode(document, NULL, BAD_CAST "gpu", NULL);
    xmlDocSetRootElement(document, root);
    snprintf(value, sizeof value, "%d", format_for(hardware));
    xmlNewProp(root, BAD_CAST "format", BAD_CAST value);
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        struct text path = text_of(parameter_table[i].path);
        parameter_format(hardware, &parameter_table[i], value);
        if (text_is(path, "l2.partitions"))
            quantity_format(KIND_COUNT, l2_partitions(&hardware->l2), value, sizeof value);
        xmlNewProp(element_at(root, path_parent(path)), BAD_CAST path_leaf(path).start, BAD_CAST value);
    }
    for (xmlNode *element = root->children; element; element = element->next)
        if (xmlStrEqual(element->name, BAD_CAST "noc"))
            write_items(element, &hardware->noc.lists);
    write_plugins(root, hardware);
    xmlChar *text = NULL;
    int length = 0;
    xmlDocDumpFormatMemoryEnc(document, &text, &length, "UTF-8", 1);
    fwrite(text, 1, (size_t)length, stream);
    xmlFree(text);
    xmlFreeDoc(document);
}
