/* GPGPU-Sim's interconnect: its own crossbar, or a network of BookSim's in a second file. */
#include "config/import/importer.h"

#include <math.h>
#include <strings.h>

/* The values of -network_mode. */
enum { BOOKSIM = 1, LOCAL_CROSSBAR = 2 };
/* The size of a packet's header in GPGPU-Sim. */
enum { HEADER_BYTES = 8 };

static const struct direct_option crossbar_options[] = {
    {"-icnt_in_buffer_limit", "64", "noc.endpoint-queue"},
    {"-icnt_subnets", "2"},
    {"-icnt_arbiter_algo", "1"},
};

static const struct direct_option booksim_options[] = {
    {"num_vcs", "16", "noc.router.vcs"},
    {"vc_buf_size", "8", "noc.router.vc-depth"},
    {"input_speedup", "1", "noc.router.input-speedup"},
    {"output_speedup", "1", "noc.router.output-speedup"},
    {"speculative", "0", "noc.router.speculative"},
    {"routing_delay", "1", "noc.router.routing-delay"},
    {"vc_alloc_delay", "1", "noc.router.vc-alloc-delay"},
    {"sw_alloc_delay", "1", "noc.router.sw-alloc-delay"},
    {"st_prepare_delay", "0", "noc.router.st-prepare-delay"},
    {"st_final_delay", "1", "noc.router.st-final-delay"},
    {"credit_delay", "0", "noc.router.credit-delay"},
    {"router", "iq"},
    {"subnets", "2"},
    {"alloc_iters", "1"},
    {"wait_for_tail_credit", "0"},
};

/* Imports the size of a flit. In GPGPU-Sim a packet's header takes room in its flits, and in Heddle it does not, so the
 * size is chosen to give a sector the same number of flits. */
static void import_flit(struct importer *importer, struct option *flit)
{
    uint64_t bytes = option_number(importer, flit);
    if (!bytes)
        option_refuse(importer, flit, "a size above 0");
    uint64_t flits = ceil_div(SECTOR_BYTES + HEADER_BYTES, bytes);
    carry_number(importer, flit, "noc.flit", flits == 1 ? bytes - HEADER_BYTES : ceil_div(SECTOR_BYTES, flits));
}

/* Imports BookSim's topology and routing. Its k is the radix, and its n the dimensions. */
static void import_shape(struct importer *importer)
{
    const struct hardware *hardware = importer->hardware;
    struct option *topology = option_take(importer, "topology", "torus");
    struct option *radix = option_take(importer, "k", "8");
    struct option *dimensions = option_take(importer, "n", "2");
    struct option *routing = option_take(importer, "routing_function", "dim_order");
    uint64_t k = option_number(importer, radix);
    uint64_t n = option_number(importer, dimensions);
    uint64_t concentration = 1;
    carry_name(importer, routing, "noc.routing", routing->value,
               "dim_order=dimension-order dor=dimension-order dest_tag=dimension-order nca=dimension-order "
               "min_adapt=adaptive valiant=valiant");
    if (strcasecmp(topology->value, "fly") == 0 && n == 1) {
        carry_text(importer, topology, "noc.topology", "crossbar");
        return;
    }
    bool is_known = carry_name(importer, topology, "noc.topology", topology->value,
                               "fly=butterfly mesh=mesh cmesh=concentrated-mesh torus=torus fattree=fat-tree");
    if (!is_known) {
        radix->is_used = false;
        dimensions->is_used = false;
        return;
    }
    if (strcasecmp(topology->value, "cmesh") == 0)
        concentration = option_number(importer, option_take(importer, "c", "1"));
    /* Heddle's concentrated mesh has four endpoints on each router where its concentration is one. */
    if (strcasecmp(topology->value, "cmesh") == 0 && concentration <= 1)
        carry_text(importer, topology, "noc.topology", "mesh");
    carry_number(importer, topology, "noc.concentration", concentration);
    carry_number(importer, dimensions, "noc.dimensions", n);
    carry_number(importer, radix, "noc.radix", k);
    if (pow((double)k, (double)n) * (double)concentration < (double)(hardware->sm.count + hardware->l2.slices)) {
        carry_text(importer, radix, "noc.radix", "auto");
        note_loss(importer, radix, "noc.radix is \"auto\", to hold every SM and slice");
    }
    if (strcasecmp(topology->value, "mesh") != 0)
        note_loss(importer, topology, "every channel takes noc.link.latency, whatever its length");
    note_loss(importer, topology, "Heddle spreads the slices among the SMs in its own way");
}

static void import_booksim(struct importer *importer)
{
    read_interconnect(importer, option_take(importer, "-inter_config_file", "mesh"));
    carry_directly(importer, booksim_options, COUNT_OF(booksim_options));
    import_shape(importer);
    import_flit(importer, option_take(importer, "flit_size", "32"));
    struct option *speedup = option_take(importer, "internal_speedup", "1");
    carry_text(importer, speedup, "noc.router.internal-speedup", speedup->value);
    struct option *switches = option_take(importer, "sw_allocator", "islip");
    struct option *channels = option_take(importer, "vc_allocator", "islip");
    carry_name(importer, switches, "noc.router.allocator", switches->value,
               "islip=islip separable_input_first=separable-input-first "
               "separable_output_first=separable-output-first wavefront=wavefront");
    if (strcasecmp(switches->value, channels->value) != 0)
        note_loss(importer, channels, "a router has one kind of allocator, which is the switch's");
    carry_text(importer, switches, "noc.router.kind", "input-queued");
}

void import_network(struct importer *importer)
{
    struct option *mode = option_take(importer, "-network_mode", "1");
    if (option_number(importer, mode) == BOOKSIM) {
        import_booksim(importer);
        return;
    }
    if (option_number(importer, mode) != LOCAL_CROSSBAR)
        option_refuse(importer, mode, "1 or 2");
    carry_text(importer, mode, "noc.topology", "crossbar");
    note_loss(importer, mode, "a crossbar, but with the base's router");
    carry_directly(importer, crossbar_options, COUNT_OF(crossbar_options));
    import_flit(importer, option_take(importer, "-icnt_flit_size", "32"));
}
