/* GPGPU-Sim's interconnect: its own crossbar, or a network of BookSim's in a second file. */
#include "config/import/internal.h"

#include <math.h>
#include <strings.h>

enum { BOOKSIM = 1, LOCAL_CROSSBAR = 2, HEADER_BYTES = 8 };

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

/* There a packet's header takes room in its flits, and here it does not. A sector keeps its number of flits. */
static void import_flit(struct importer *importer, struct option *flit)
{
    uint64_t bytes = number_of(importer, flit);
    if (!bytes)
        option_refuse(importer, flit, "a size above 0");
    uint64_t flits = ceil_div(SECTOR_BYTES + HEADER_BYTES, bytes);
    carry(importer, flit, "noc.flit", flits == 1 ? bytes - HEADER_BYTES : ceil_div(SECTOR_BYTES, flits));
}

static void import_shape(struct importer *importer)
{
    const struct hardware *hardware = importer->hardware;
    struct option *topology = take(importer, "topology", "torus");
    struct option *radix = take(importer, "k", "8"), *dimensions = take(importer, "n", "2");
    struct option *routing = take(importer, "routing_function", "dim_order");
    uint64_t k = number_of(importer, radix), n = number_of(importer, dimensions), concentration = 1;
    carry_name(importer, routing, "noc.routing", routing->value,
               "dim_order=dimension-order dor=dimension-order dest_tag=dimension-order nca=dimension-order "
               "min_adapt=adaptive valiant=valiant");
    if (strcasecmp(topology->value, "fly") == 0 && n == 1) {
        carry_text(importer, topology, "noc.topology", "crossbar");
        return;
    }
    if (!carry_name(importer, topology, "noc.topology", topology->value,
                    "fly=butterfly mesh=mesh cmesh=concentrated-mesh torus=torus fattree=fat-tree")) {
        radix->is_used = dimensions->is_used = false;
        return;
    }
    if (strcasecmp(topology->value, "cmesh") == 0)
        concentration = number_of(importer, take(importer, "c", "1"));
    /* Heddle's concentrated mesh has four endpoints on each router where its concentration is one. */
    if (strcasecmp(topology->value, "cmesh") == 0 && concentration <= 1)
        carry_text(importer, topology, "noc.topology", "mesh");
    carry(importer, topology, "noc.concentration", concentration);
    carry(importer, dimensions, "noc.dimensions", n);
    carry(importer, radix, "noc.radix", k);
    if (pow((double)k, (double)n) * (double)concentration < (double)(hardware->sm.count + hardware->l2.slices)) {
        carry_text(importer, radix, "noc.radix", "auto");
        lose(importer, radix, "noc.radix is \"auto\", to hold every SM and slice");
    }
    if (strcasecmp(topology->value, "mesh") != 0)
        lose(importer, topology, "every channel takes noc.link.latency, whatever its length");
    lose(importer, topology, "Heddle spreads the slices among the SMs in its own way");
}

static void import_booksim(struct importer *importer)
{
    read_interconnect(importer, take(importer, "-inter_config_file", "mesh"));
    carry_directly(importer, booksim_options, COUNT_OF(booksim_options));
    import_shape(importer);
    import_flit(importer, take(importer, "flit_size", "32"));
    struct option *speedup = take(importer, "internal_speedup", "1");
    carry_text(importer, speedup, "noc.router.internal-speedup", speedup->value);
    struct option *switches = take(importer, "sw_allocator", "islip");
    struct option *channels = take(importer, "vc_allocator", "islip");
    carry_name(importer, switches, "noc.router.allocator", switches->value,
               "islip=islip separable_input_first=separable-input-first "
               "separable_output_first=separable-output-first wavefront=wavefront");
    if (strcasecmp(switches->value, channels->value) != 0)
        lose(importer, channels, "a router has one kind of allocator, which is the switch's");
    carry_text(importer, switches, "noc.router.kind", "input-queued");
}

void import_network(struct importer *importer)
{
    struct option *mode = take(importer, "-network_mode", "1");
    if (number_of(importer, mode) == BOOKSIM) {
        import_booksim(importer);
        return;
    }
    if (number_of(importer, mode) != LOCAL_CROSSBAR)
        option_refuse(importer, mode, "1 or 2");
    carry_text(importer, mode, "noc.topology", "crossbar");
    lose(importer, mode, "a crossbar, but with the base's router");
    carry_directly(importer, crossbar_options, COUNT_OF(crossbar_options));
    import_flit(importer, take(importer, "-icnt_flit_size", "32"));
}
