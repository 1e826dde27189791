#include "gpu/rules.h"

#include "gpu/dram/dram.h"
#include "gpu/l2/l2.h"
#include "gpu/sm/sm.h"
#include "noc/network.h"

void gpu_rules(const struct hardware *hardware, struct findings *findings)
{
    sm_rules(hardware, findings);
    l2_rules(hardware, findings);
    dram_rules(hardware, findings);
    network_rules(hardware, findings);
}
