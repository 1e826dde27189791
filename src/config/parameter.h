/* The table of all parameters, which is made from the components' rows, and their values as text. The XML reader and
 * writer, the schema and the manual all work from this table. Models read the fields of `struct hardware` instead. */
#pragma once

#include "base/text.h"
#include "config/hardware.h"
#include "config/quantity.h"

/* One PARAMETER, POLICY or CHOICE row. */
struct parameter {
    const char *path; /* its elements and its attribute, as in "sm.l1.size" */
    size_t offset;    /* of its field in `struct hardware` */
    enum parameter_kind kind;
    uint64_t least, most;
    const char *description;
    /* Its value in a file that does not give it. Stored files depend on this, so it never changes. If it is null, the
     * default is that of xml/defaults/generations.xml, and without one there a file must give the parameter. */
    const char *default_value;
    const char *choices; /* the words of a CHOICE, separated by spaces */
};

/* In the order of src/declarations.am, and then of the rows. */
extern const struct parameter parameter_table[PARAMETER_COUNT];

/* Loops over the table, with `name` pointing to each parameter in turn. */
#define FOR_EACH_PARAMETER(name) \
    for (const struct parameter *name = parameter_table; name < parameter_table + PARAMETER_COUNT; name++)

/* Room for any value as text. */
enum { VALUE_BYTES = 512 };

/* Paths */

/* Finds the parameter at a path that the user typed; null if there is none. */
const struct parameter *parameter_find(struct text path);

/* Finds the parameter at a path that is written in the code, and so must exist. */
const struct parameter *parameter_at(struct text path);

/* Whether the parameter is one of the space-separated `paths`, where one that ends in a dot stands for all below it. */
bool parameter_is_among(const struct parameter *parameter, const char *paths);

/* The part of a path before its last dot, which is empty for an attribute of <gpu>. */
struct text path_parent(struct text path);

/* The part of a path after its last dot. */
struct text path_leaf(struct text path);

/* Values */

/* The parameter's field in some hardware. Its kind says what type that has. */
static inline const void *parameter_field(const struct hardware *hardware, const struct parameter *parameter)
{
    return (const char *)hardware + parameter->offset;
}

/* Where the parameter got its value. */
static inline const struct origin *parameter_origin(const struct hardware *hardware, const struct parameter *parameter)
{
    return &hardware->origins[parameter - parameter_table];
}

/* Reads a number in the parameter's unit, and checks its range. */
bool parameter_parse_number(const struct parameter *parameter, struct text value, uint64_t *number,
                            struct error *error);

/* Gives the parameter a value, in the hardware's present layer. `place` says where the value was typed, and an error
 * starts with it. */
bool parameter_assign(struct hardware *hardware, const struct parameter *parameter, struct text value,
                      const char *place, struct error *error);

/* Writes the parameter's value as a hardware file would have it. */
void parameter_format(const struct hardware *hardware, const struct parameter *parameter, char out[VALUE_BYTES]);

/* Appends to a message a space and PATH="VALUE" for each of the space-separated `paths`. */
void parameters_describe(const struct hardware *hardware, const char *paths, struct error *message);

/* Whether the parameter's last layer gave it another value than the layers below. */
bool parameter_differs_from_inherited(const struct hardware *hardware, const struct parameter *parameter);

/* Defaults */

/* Notes the parameter's default for GPUs from a compute capability on. The reader of generations.xml calls this. */
bool parameter_add_generation_default(struct hardware *hardware, const struct parameter *parameter,
                                      uint64_t least_capability, struct text value, const char *place,
                                      struct error *error);

/* Gives its default to each parameter that has one and that nobody has set. It is called before a hardware file is
 * read, and again whenever the compute capability is set. */
bool parameters_take_defaults(struct hardware *hardware, struct error *error);

/* Whether the parameter has a default, and its value is the same. */
bool parameter_has_default_value(const struct hardware *hardware, const struct parameter *parameter);
