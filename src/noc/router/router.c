#include "noc/router/router.h"

#include "base/policy_list.h"

#define ROUTER_KINDS(X)    \
    X(input_queued_router) \
    X(ideal_router)

POLICY_LIST(struct router_kind, router_kinds, ROUTER_KINDS);

void router_rules(const struct hardware *hardware, struct findings *findings)
{
    const struct noc_config *noc = &hardware->noc;
    if (noc->router.input_speedup > noc->router.vcs)
        rule_impossible(findings, "noc.router.input-speedup noc.router.vcs",
                        "every switch input needs a virtual channel to feed it");
    if (noc->router.speculates && noc->router.vc_alloc_cycles > noc->router.sw_alloc_cycles)
        rule_impossible(findings, "noc.router.speculative noc.router.vc-alloc-delay noc.router.sw-alloc-delay",
                        "a flit cannot win the switch before its channel is known");
    if (noc->router.speculates && !noc->router.vc_alloc_cycles)
        rule_no_effect(findings, "noc.router.speculative", "noc.router.vc-alloc-delay", "there is no time to save");

    const struct router_kind *kind = policy_named(router_kinds, noc->router.kind);
    if (kind && kind->rules)
        kind->rules(hardware, findings);
}
