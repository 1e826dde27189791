#include "gpu/rules.h"

#include "gpu/memory/memory_rules.h"
#include "gpu/sm/sm_rules.h"
#include "noc/rules.h"

void gpu_rules(const struct hardware *hardware, struct findings *findings)
{
    sm_rules(hardware, findings);
    l2_rules(hardware, findings);
    dram_rules(hardware, findings);
    network_rules(hardware, findings);
}
