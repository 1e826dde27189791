/* Prints gpu.xsd, the schema of hardware files, from the parameters' rows. The build runs this.
 *
 * To the schema every value is a string, since Heddle takes units in any spelling. */
#include "config/items.h"

#include <stdlib.h>

/* Prints one line of the schema, `depth` levels in. */
PRINTF_LIKE(2) static void print_line(int depth, const char *format, ...)
{
    printf("%*s", 2 * depth, "");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

/* A description is free text, in which < and & must not be taken for markup. */
static void print_attribute(int depth, const struct parameter *parameter)
{
    print_line(depth,
               "<xs:attribute name=\"%s\"><xs:annotation><xs:documentation><![CDATA[%s]]></xs:documentation>"
               "</xs:annotation></xs:attribute>",
               path_leaf(text_of(parameter->path)).start, parameter->description);
}

static void print_item_element(int depth, const struct item_kind *kind)
{
    print_line(depth, "<xs:element name=\"%s\">", kind->name);
    print_line(depth + 1, "<xs:complexType>");
    for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++)
        print_attribute(depth + 2, attribute);
    print_line(depth + 1, "</xs:complexType>");
    print_line(depth, "</xs:element>");
}

/* The path of the child of `element` that holds a parameter, directly or not; empty if no child does. */
static struct text child_holding(struct text element, const struct parameter *parameter)
{
    struct text child = path_parent(text_of(parameter->path));
    while (child.length && !text_equals(path_parent(child), element))
        child = path_parent(child);
    return child;
}

/* Whether no parameter before this one is in the same child of `element`. */
static bool is_first_in_child(struct text element, const struct parameter *parameter)
{
    struct text child = child_holding(element, parameter);
    for (const struct parameter *earlier = parameter_table; earlier < parameter; earlier++)
        if (text_equals(child_holding(element, earlier), child))
            return false;
    return true;
}

static void print_element(int depth, struct text element);

static void print_children(int depth, struct text element)
{
    FOR_EACH_PARAMETER(parameter) {
        struct text child = child_holding(element, parameter);
        if (child.length && is_first_in_child(element, parameter))
            print_element(depth, child);
    }
    if (text_is(element, "noc"))
        for (size_t i = 0; i < ITEM_KINDS; i++)
            print_item_element(depth, &item_kinds[i]);
    if (!element.length)
        print_line(depth, "<xs:element name=\"plugin\"><xs:complexType><xs:anyAttribute processContents=\"skip\"/>"
                          "</xs:complexType></xs:element>");
}

/* Prints the element at a path, with all that is in it. The path of <gpu> is empty. */
static void print_element(int depth, struct text element)
{
    struct text name = element.length ? path_leaf(element) : text_of("gpu");
    print_line(depth, "<xs:element name=\"%.*s\">", TEXT_ARGUMENTS(name));
    print_line(depth + 1, "<xs:complexType>");
    print_line(depth + 2, "<xs:choice minOccurs=\"0\" maxOccurs=\"unbounded\">");
    print_children(depth + 3, element);
    print_line(depth + 2, "</xs:choice>");
    if (!element.length) {
        print_line(depth + 2, "<xs:attribute name=\"format\" type=\"xs:positiveInteger\"/>");
        print_line(depth + 2, "<xs:attribute name=\"extends\"/>");
    }
    FOR_EACH_PARAMETER(parameter)
        if (text_equals(path_parent(text_of(parameter->path)), element))
            print_attribute(depth + 2, parameter);
    print_line(depth + 1, "</xs:complexType>");
    print_line(depth, "</xs:element>");
}

int main(void)
{
    print_line(0, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>");
    print_line(0, "<xs:schema xmlns:xs=\"http://www.w3.org/2001/XMLSchema\">");
    print_element(1, text_of(""));
    print_line(0, "</xs:schema>");
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
