/* A module: one or more PTX texts, linked by name. Loading reads only declarations and initialisers; a function's
 * body is read when a kernel that reaches it is compiled (kernel.h). The module owns its texts and all below. */
#pragma once

#include "base/geometry.h"
#include "ir/number_map.h"
#include "ir/types.h"
#include "ptx/parse/options.h"

struct position {
    uint32_t line, column;
};

/* An address, or one byte of it, inside an initialiser. */
struct relocation {
    struct position position;
    struct text symbol;
    uint64_t offset, addend;
    unsigned bytes, shift;
};

struct variable {
    struct text name;
    struct position position;
    const struct unit *unit;
    enum space space;
    enum ptx_type type;
    unsigned vector;     /* 1, 2, 4 or 8 */
    uint32_t name_count; /* N in `%r<N>`, else 0 */
    bool is_array, is_extern, is_managed;
    bool is_reference; /* a .texref, .samplerref or .surfref, which can be declared but not used */
    bool is_unsized;   /* a variadic function's last parameter, whose `bytes` are the most that it can be given */
    uint64_t bytes, align;
    uint64_t offset;  /* of a parameter, among its function's */
    uint64_t address; /* of a global or constant variable; the module's owner sets it */
    LIST(uint8_t) initial;
    LIST(struct relocation) relocations;
};

typedef LIST(struct variable *) variable_list;

/* Results lie before parameters, each at its alignment. */
struct signature {
    variable_list results, parameters;
    uint64_t bytes;
};

struct function {
    struct text name;
    struct position position;
    const struct unit *unit;
    uint32_t index;   /* in the module's list of definitions */
    uint64_t address; /* what a pointer to it holds */
    bool is_kernel;
    struct signature signature;
    const char *head; /* what follows ".entry" or ".func" */
    const char *body; /* its "{", or null for a declaration */
    struct position body_position;
    struct extent required_block;   /* .reqntid, or zeros */
    struct extent required_cluster; /* .reqnctapercluster, or zeros */
    bool keeps_loops_rolled;        /* .pragma "nounroll" */
    bool needs_cluster;             /* .explicitcluster */
    bool grid_counts_clusters;      /* .blocksareclusters */
    uint32_t max_cluster_ctas;      /* .maxclusterrank, or 0 */
    uint32_t max_threads, min_ctas, max_registers;
    uint32_t machine_registers; /* that ptxas gave it for the modelled GPU, or 0 */
    bool works_in_other_cubin;  /* a cubin that was built from other PTX has it, with an effect outside its CTA */
};

/* A variable or a function. */
struct symbol {
    struct variable *variable;
    struct function *function;
    bool is_exported;
    bool is_strong; /* .visible, so no other unit may define it so too */
};

static inline bool symbol_is_definition(const struct symbol *symbol)
{
    return symbol &&
           (symbol->function ? symbol->function->body != NULL : symbol->variable && !symbol->variable->is_extern);
}

struct unit {
    const char *name;
    struct text source;
    unsigned version, target; /* 90 is PTX 9.0; 75 is sm_75 */
    struct text target_name;
    bool keeps_loops_rolled;
    bool is_for_debugging; /* ".target debug", from nvcc -G, which keeps variables on the stack */
    struct ptxas_options options;
    bool is_for_newer_gpu;       /* an image had nothing better, so all that its target has is accepted */
    unsigned other_cubin_target; /* of the cubin that says which of its kernels work, or 0 */
    struct text_map symbols;
    struct text_map source_files; /* by their number as written */
    struct text_map
        inner_variables; /* global and constant ones inside functions, by where in `source` they are named */
};

/* PTX that stands in for the code that a card would run. */
struct substitution {
    const struct unit *unit; /* the first such, or null */
    unsigned compute_capability;
    unsigned native_target; /* of the cubin that the card would run, or 0 if it would run nothing */
};

struct module {
    struct arena arena;
    LIST(struct unit *) units;
    struct text_map exports;
    LIST(struct function *) functions; /* definitions, kernels among them */
    variable_list variables;           /* definitions in global and constant memory */
    struct text twice_defined;         /* a name that two units make visible, or empty */
    struct substitution substitution;

    /* The owner sets these two before it adds a text. */
    uint64_t functions_before; /* in the context's earlier modules, so that no two functions have one address */
    bool is_from_format_1;     /* of a capture or a checkpoint, whose contents hold only under that format's rules */
};

/* A zeroed struct is an empty module. `name` is the file's, for messages. */
bool module_add_text(struct module *module, const char *name, struct text source, struct error *error);
void module_free(struct module *module);

/* What a name means inside a unit: its definition where there is one, else its declaration, else null. */
const struct symbol *module_resolve(const struct module *module, const struct unit *unit, struct text name);

/* A definition by its name from outside, whether or not it is visible to other units. */
const struct symbol *module_find(const struct module *module, struct text name);

/* Writes a variable's first value into zeroed memory, once every variable has its address. */
bool module_initial_value(const struct module *module, const struct variable *variable, uint8_t *memory,
                          struct error *error);

enum { FUNCTION_SPACING = 16 };

static inline uint64_t function_address(const struct function *function)
{
    return function->address;
}

/* The definition that a pointer names, or null if that is not one of this module's. */
const struct function *module_function_at(const struct module *module, uint64_t address);
