#include "noc/rules.h"

void network_rules(const struct hardware *hardware, struct findings *findings)
{
    const struct noc_config *noc = &hardware->noc;
    if (noc->router.input_speedup > noc->router.vcs)
        rule_impossible(findings, "noc.router.input-speedup noc.router.vcs",
                        "every switch input needs a virtual channel to feed it");
    if (noc->router.speculates && noc->router.vc_alloc_cycles > noc->router.sw_alloc_cycles)
        rule_impossible(findings, "noc.router.speculative noc.router.vc-alloc-delay noc.router.sw-alloc-delay",
                        "a flit cannot win the switch before its channel is known");
    bool is_crossbar = strcmp(noc->topology, "crossbar") == 0;
    bool is_graph = strcmp(noc->topology, "graph") == 0;
    bool is_ring = strcmp(noc->topology, "ring") == 0;
    bool has_stages = strcmp(noc->topology, "butterfly") == 0 || strcmp(noc->topology, "fat-tree") == 0;
    bool is_concentrated = strcmp(noc->topology, "concentrated-mesh") == 0;
    bool is_ideal = strcmp(noc->router.kind, "ideal") == 0;
    /* Even ideal routers need enough virtual channels for a routing that tells packets apart by them. */
    bool routes_by_vc = is_ring || strcmp(noc->topology, "torus") == 0 || strcmp(noc->routing, "dimension-order") != 0;
    /* With no SMs and slices to hold, a crossbar and a graph get their endpoints as a mesh does. */
    bool holds_gpu = !hardware->is_network_alone;
    bool sizes_itself = is_graph || (is_crossbar && holds_gpu);
    static const char no_grid[] = "its size comes from its endpoints or its channels; did you mean a mesh?";
    static const char endless[] = "such a router has endless buffers, and no allocation";
    if (sizes_itself && noc->radix)
        rule_no_effect(findings, "noc.radix", "noc.topology", no_grid);
    if (sizes_itself && noc->dimensions > 1)
        rule_no_effect(findings, "noc.dimensions", "noc.topology", no_grid);
    if (sizes_itself && holds_gpu && noc->concentration > 1)
        rule_no_effect(findings, "noc.concentration", "noc.topology", no_grid);
    if (is_ring && noc->dimensions > 1)
        rule_no_effect(findings, "noc.dimensions", "noc.topology", "a ring has one; did you mean a torus?");
    if (has_stages && noc->concentration > 1)
        rule_no_effect(findings, "noc.concentration", "noc.topology", "its routers have noc.radix endpoints each");
    if (is_concentrated && noc->concentration == 1)
        rule_no_effect_even_if_unchanged(findings, "noc.concentration", "noc.topology",
                                         "that is a plain mesh, so give noc.topology=\"mesh\"");
    if (is_crossbar && strcmp(noc->routing, "dimension-order") != 0)
        rule_no_effect(findings, "noc.routing", "noc.topology", "one router has no choice of ways");
    if (is_ideal)
        rule_no_effect(findings,
                       "noc.router.vc-depth noc.router.allocator noc.router.input-speedup noc.router.output-speedup "
                       "noc.router.credit-delay",
                       "noc.router.kind", endless);
    if (is_ideal && !routes_by_vc)
        rule_no_effect(findings, "noc.router.vcs", "noc.router.kind noc.topology noc.routing", endless);
    if (noc->router.speculates && !noc->router.vc_alloc_cycles)
        rule_no_effect(findings, "noc.router.speculative", "noc.router.vc-alloc-delay", "there is no time to save");
}
