/* The GPU as a whole: its base, its name and its clocks, and the list of what was lost. */
#include "config/import/import.h"
#include "config/import/importer.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

/* The oldest compute capability that Heddle models. */
enum { VOLTA = 70 };

static const struct direct_option direct[] = {
    {"-gpgpu_max_concurrent_kernel", "32", "concurrent-kernels"},
    {"-gpgpu_runtime_pending_launch_count_limit", "2048", "pending-launches"},
    {"-gpgpu_TB_launch_latency", "0"},
};

/* Loads the GPU that gives the parameters which GPGPU-Sim lacks, and sets the compute capability. */
static void load_base(struct importer *importer, struct import *import)
{
    /* Configurations from before Volta name their architecture only here. */
    const struct option *oldest = option_find(importer, "-gpgpu_ptx_force_max_capability");
    struct option *major = option_take(importer, "-gpgpu_compute_capability_major", "7");
    struct option *minor = option_take(importer, "-gpgpu_compute_capability_minor", "0");
    uint64_t capability = 10 * option_number(importer, major) + option_number(importer, minor);
    if (capability < VOLTA)
        option_refuse(importer, major, "7 or more, since Heddle models GPUs from Volta on");
    if (major->is_default && oldest && option_number(importer, oldest) && option_number(importer, oldest) < VOLTA)
        option_refuse(importer, oldest, "70 or more, since Heddle models GPUs from Volta on");
    if (!import->base)
        import->base = hardware_nearest_bundled(capability);
    struct error error;
    if (!hardware_load(importer->hardware, import->base, import->bundled_folder, &error))
        escape_with(&importer->escape, "%s", error.message);
    /* The options are a layer of their own, over a base whose choices are not in question. */
    hardware_flatten(importer->hardware);
    importer->hardware->layer++;
    carry_number(importer, major, "compute-capability", capability);
}

/* Names the GPU after its file. Nearly every such file is called gpgpusim.config, and its folder has the name. */
static void import_name(struct importer *importer)
{
    char full[PATH_MAX];
    struct error ignored;
    const char *name = realpath(importer->path, full) ? basename(full) : "imported";
    if (strcmp(name, "gpgpusim.config") == 0)
        name = basename(dirname(full));
    const struct parameter *parameter = parameter_at(text_of("name"));
    struct text stem = path_parent(text_of(name));
    if (!stem.length)
        stem = text_of(name);
    if (!parameter_assign(importer->hardware, parameter, stem, importer->path, &ignored))
        parameter_assign(importer->hardware, parameter, text_of("imported"), importer->path, &ignored);
}

static void import_clocks(struct importer *importer)
{
    static const char *const paths[] = {"sm.clock", "noc.clock", "l2.clock", "dram.clock"};
    struct option *clocks = option_take(importer, "-gpgpu_clock_domains", "500:2000:2000:2000");
    char *at = (char *)clocks->value;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        double hertz = strtod(at, &at) * 1e6;
        bool is_in_range = hertz > 0 && hertz <= MAX_HERTZ;
        char separator = i + 1 < COUNT_OF(paths) ? ':' : '\0';
        if (!is_in_range || *at != separator)
            option_refuse(importer, clocks, "CORE:INTERCONNECT:L2:DRAM, in MHz");
        at++;
        carry_number(importer, clocks, paths[i], (uint64_t)(hertz + 0.5));
    }
    /* Like Heddle's set-up, this latency is part of a kernel's cycles. */
    struct option *launch = option_take(importer, "-gpgpu_kernel_launch_latency", "0");
    carry_number(importer, launch, "kernel-set-up",
                 from_sm_cycles(importer, option_number(importer, launch), PS_PER_SECOND));
    carry_number(importer, launch, "first-set-up", 0);
}

/* Notes the options that cannot take effect. A hardware file would be refused for those, but here each is a loss. */
static void lose_ignored_options(struct importer *importer)
{
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        struct option *option = importer->sources[i];
        struct error why;
        if (option && !option->is_default &&
            hardware_ignores(importer->hardware, importer->rules, &parameter_table[i], &why))
            note_loss(importer, option, "%s", why.message);
    }
    hardware_flatten(importer->hardware);
}

/* Tells the caller of each option that has a loss, or that no step has looked at. */
static void list_losses(struct importer *importer, const struct import *import)
{
    for (size_t i = 0; i < importer->options.count; i++) {
        const struct option *option = importer->options.items[i];
        if (option->loss || !option->is_used)
            import->list(import_format(importer, "%s: %s %.200s%s: %s", option->place, option->name, option->value,
                                       option->is_default ? " (the default)" : "",
                                       option->loss ? option->loss : "not carried over"));
    }
}

/* All the steps. An error in any of them comes back here through the escape. */
static bool run(struct importer *importer, struct import *import)
{
    if (setjmp(importer->escape.target))
        return false;
    read_options(importer, import->path);
    if (!importer->options.count)
        escape_with(&importer->escape, "%s has no options", import->path);
    load_base(importer, import);
    import_name(importer);
    import_clocks(importer);
    carry_directly(importer, direct, COUNT_OF(direct));
    import_sm(importer);
    import_dram(importer);
    import_caches(importer);
    import_network(importer);
    lose_ignored_options(importer);
    list_losses(importer, import);
    return true;
}

bool hardware_import(struct hardware *hardware, struct import *import, struct error *error)
{
    struct importer importer = {.escape.error = error,
                                .arena.escape = &importer.escape,
                                .path = import->path,
                                .hardware = hardware,
                                .rules = import->rules};
    bool is_good = run(&importer, import);
    arena_free(&importer.arena);
    return is_good;
}
