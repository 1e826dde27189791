/* Reads the top level of a PTX text into a module (ir/module.h), and declares what the PTX front end remembers about
 * each unit and function beyond what the module does. The module's arena owns both. */
#pragma once

#include "ir/module.h"
#include "ptx/parse/options.h"

/* The `ptx` of a struct unit. */
struct ptx_unit {
    struct ptxas_options options;
    bool keeps_loops_rolled;      /* .pragma "nounroll" */
    bool is_for_newer_gpu;        /* an image had nothing better, so all that its target has is accepted */
    unsigned other_cubin_target;  /* of the cubin that says which of its kernels work, or 0 */
    struct text_map source_files; /* the names that .file gives, by their number as written */
    /* The global and constant variables that are declared inside functions, by where in the text their names are. */
    struct text_map inner_variables;
};

/* The `ptx` of a struct function. */
struct ptx_function {
    const char *head;          /* what follows ".entry" or ".func" */
    bool keeps_loops_rolled;   /* .pragma "nounroll" */
    bool works_in_other_cubin; /* a cubin that was built from other PTX has it, with an effect outside its CTA */
};

/* Adds a copy of a PTX text to a module, as one more unit. `name` is the file's, for messages. */
bool module_add_text(struct module *module, const char *name, struct text source, struct error *error);
