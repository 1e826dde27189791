#include "engines/native/rewrite.h"
#include "exec/call.h"
#include "ptx/isa/form.h"

/* These rest on state that is Heddle's own: the program's output, the heap, handles, and the addresses of code. */
static const char *obstacle_in(const struct op *op)
{
    const struct call_site *site = op->flow == FLOW_CALL ? op->detail : NULL;
    struct text name = form_name(op->form);
    if (site && site->system && strcmp(site->system->name, "__assertfail") != 0)
        return strcmp(site->system->name, "vprintf") == 0            ? "it calls printf"
               : runtime_function_named(text_of(site->system->name)) ? "it calls the device runtime"
                                                                     : "it calls malloc or free";
    if (site && !site->system && !site->callee)
        return "it calls a function through a pointer";
    if (op->form->plugin)
        return "it has a custom instruction";
    if (op->timing == TIMING_TEXTURE || text_is(name, "txq") || text_is(name, "suq") || text_is(name, "suld") ||
        text_is(name, "sust") || text_is(name, "sured"))
        return "it uses a texture or a surface";
    return strstr(op->form->syntax, "tensor") ? "it uses a tensor map" : NULL;
}

const char *kernel_obstacle(const struct kernel *kernel)
{
    const char *obstacle = kernel->function->grid_counts_clusters ? "its grid counts clusters" : NULL;
    FOR_EACH_ITEM(op, &kernel->ops)
        obstacle = obstacle ?: obstacle_in(op);
    return obstacle;
}
