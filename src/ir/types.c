#include "ir/types.h"

const struct type_info ptx_types[TYPE_COUNT] = {[TYPE_NONE] = {"", 32, CLASS_BITS, TYPE_NONE},
#define X(name, bits, class, element) [TYPE_##name] = {#name, bits, CLASS_##class, TYPE_##element},
                                                PTX_TYPES(X)
#undef X
};

const char *const space_names[SPACE_COUNT] = {"generic", "global", "const", "shared", "local", "param", "reg"};

enum ptx_type type_named(struct text name)
{
    for (int type = TYPE_NONE + 1; type < TYPE_COUNT; type++)
        if (text_is(name, ptx_types[type].name))
            return (enum ptx_type)type;
    return TYPE_NONE;
}

enum ptx_type type_with(enum type_class class, unsigned bits)
{
    for (int type = TYPE_NONE + 1; type < TYPE_COUNT; type++)
        if (ptx_types[type].class == class && ptx_types[type].bits == bits)
            return (enum ptx_type)type;
    return TYPE_NONE;
}

enum space space_named(struct text word)
{
    struct text name = text_split(&word, ':');
    for (int space = SPACE_GLOBAL; space < SPACE_COUNT; space++)
        if (text_is(name, space_names[space]))
            return (enum space)space;
    return SPACE_GENERIC;
}
