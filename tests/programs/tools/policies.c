/* A plug-in with one of everything. Each policy is a twin of one of Heddle's own, unless `misbehaves` says which is
 * not. */
#include <heddle/plugin.h>
#include <string.h>

enum { MISBEHAVES };
enum { LOADED_BYTES, MULTIPLIES, HOPS };
enum { SCHEDULER = 1, REPLACEMENT, ROUTING };

static unsigned greedy_then_oldest(const struct heddle_self *self, const struct heddle_warps *warps)
{
    unsigned *current = warps->state;
    for (unsigned slot = 0, stays = warps->ready >> *current & 1; slot < 64 && !stays; slot++)
        if (warps->ready >> slot & 1 && (!(warps->ready >> *current & 1) || warps->ages[slot] < warps->ages[*current]))
            *current = slot;
    return self->parameters[MISBEHAVES] == SCHEDULER ? 63 : *current;
}

/* A way's state is its place in the order of use, from 1. */
static void touch(const struct heddle_self *self, const struct heddle_set *set, unsigned way, bool is_hit)
{
    (void)self;
    for (unsigned other = 0; other < set->ways; other++)
        set->states[other] +=
            other != way && set->lines[other] != UINT64_MAX && (!is_hit || set->states[other] < set->states[way]);
    set->states[way] = 1;
}

static unsigned least_recently_used(const struct heddle_self *self, const struct heddle_set *set)
{
    unsigned victim = 0;
    for (unsigned way = 1; way < set->ways; way++)
        victim = set->states[way] > set->states[victim] ? way : victim;
    return self->parameters[MISBEHAVES] == REPLACEMENT ? set->ways : victim;
}

static bool first_come(const struct heddle_self *self, const struct heddle_dram_request *a,
                       const struct heddle_dram_request *b)
{
    (void)self;
    return a->arrival < b->arrival;
}

static unsigned in_dimension_order(const struct heddle_self *self, const struct heddle_packet *packet, uint32_t *vcs)
{
    unsigned from = packet->router, to = packet->goal, link = 0;
    *vcs = UINT32_MAX;
    for (; from % packet->radix == to % packet->radix; link += 2) {
        from /= packet->radix;
        to /= packet->radix;
    }
    heddle_count(self, HOPS, 1);
    return self->parameters[MISBEHAVES] == ROUTING ? 0 : link + (to % packet->radix < from % packet->radix);
}

static void observe(const struct heddle_self *self, const struct heddle_step *step)
{
    for (unsigned i = 0; i < step->access_count; i++)
        if (step->accesses[i]->reads)
            heddle_count(self, LOADED_BYTES,
                         (uint64_t)__builtin_popcount(step->accesses[i]->global_lanes) * step->accesses[i]->bytes);
    if (strcmp(step->opcode, "fma.rn.f32") == 0)
        heddle_count(self, MULTIPLIES, (uint64_t)__builtin_popcount(step->lanes));
}

const struct heddle_plugin heddle_plugin = {
    .version = HEDDLE_PLUGIN_VERSION,
    .parameters = (const struct heddle_parameter[]){{"misbehaves", 0}, {0}},
    .statistics =
        (const struct heddle_statistic[]){{"loaded", "bytes"}, {"multiplies", "by threads"}, {"hops", NULL}, {0}},
    .pick_warp = greedy_then_oldest,
    .scheduler_state_bytes = sizeof(unsigned),
    .touch_way = touch,
    .choose_victim = least_recently_used,
    .goes_before = first_come,
    .route = in_dimension_order,
    .observe = observe,
};
