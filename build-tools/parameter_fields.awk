# Writes the fields of `struct hardware`, as src/declarations.am asks.
#
# Each record is "KIND sm.l1.ways;" for a parameter's field, or "STRUCT sm sm_config;" to give a struct a tag. The dots
# of a field make nested structs, and subscripts, as in sm.units[UNIT_INT].lanes, make an array of them.

BEGIN { RS = ";" }

# Notes that the struct at `parent` has a member, and returns the member's own path. The root's path is empty.
function add_member(parent, step,    name, path) {
    name = step
    sub(/\[.*/, "", name)
    path = parent == "" ? name : parent "." name
    if (!(path in names)) {
        names[path] = name
        members[parent, ++member_count[parent]] = path
    }
    if (step != name && !((path, step) in subscripts)) {
        subscripts[path, step] = 1
        array_length[path]++
    }
    return path
}

$1 == "STRUCT" {
    gsub(/\[[^]]*\]/, "", $2)
    tags[$2] = $3
    next
}

NF {
    step_count = split($2, steps, ".")
    field = ""
    for (s = 1; s <= step_count; s++)
        field = add_member(field, steps[s])
    kinds[field] = $1
    parameter_count++
}

# The declaration of one member. `margin` starts each further line of it.
function declaration(path, margin,    name) {
    name = names[path] (array_length[path] ? "[" array_length[path] "]" : "")
    if (kinds[path] == "TEXT")
        return "char " name "[NAME_BYTES];"
    if (kinds[path] == "SIZES")
        return "struct size_list " name ";"
    if (kinds[path] != "")
        return "uint64_t " name ";"
    if (!(path in tags))
        return "struct {" body(path, margin "    ") margin "} " name ";"
    define_struct(path)
    return "struct " tags[path] " " name ";"
}

# The declarations of all the members of a struct, each on a line that `margin` starts.
function body(path, margin,    i, text) {
    for (i = 1; i <= member_count[path]; i++)
        text = text margin declaration(members[path, i], margin)
    return text
}

# Prints a tagged struct, once. Structs that share a tag must have the same fields.
function define_struct(path,    text) {
    text = body(path, "\n    ")
    if (!(tags[path] in definitions)) {
        definitions[tags[path]] = text
        print "struct " tags[path] " {" text "\n};\n"
    } else if (definitions[tags[path]] != text) {
        print "#error " path " does not have the fields of the first struct " tags[path]
    }
}

END {
    print "/* Generated from the .def files that src/declarations.am lists. Edit those. */"
    print "#pragma once\n"
    fields = body("", " \\\n    ")
    print "#define PARAMETER_FIELDS" fields "\n"
    print "enum { PARAMETER_COUNT = " parameter_count " };"
}
