#include "base/clocked/clock.h"

#include "base/invariant.h"

void clock_init(struct clock_domain *domain, const char *name, uint64_t hertz)
{
    *domain = (struct clock_domain){.name = name, .hertz = hertz, .next_cycle = NEVER, .asked_ps = NEVER};
}

void clock_add(struct clock_domain *domain, struct arena *arena, struct clocked *model)
{
    model->domain = domain;
    if (clocked_is_relay(model)) {
        *LIST_PUSH(arena, &domain->relays) = model;
        return;
    }
    model->index = (uint32_t)domain->models.count;
    *LIST_PUSH(arena, &domain->models) = model;
}

void clock_seal(struct clock_domain *domain, struct arena *arena)
{
    domain->words = bitset_words(domain->models.count);
    domain->wheel = ARENA_NEW(arena, uint64_t, CLOCK_WHEEL_CYCLES * domain->words);
    domain->due = arena_lines(arena, domain->words * sizeof(uint64_t));
    domain->committing = arena_lines(arena, domain->words * sizeof(uint64_t));
    hint_pipeline_init(&domain->hints, arena, domain->models.count);
}

uint64_t cycle_to_ps(uint64_t cycle, uint64_t hertz)
{
    return (uint64_t)(((__uint128_t)cycle * PS_PER_SECOND + hertz - 1) / hertz);
}

uint64_t ps_to_cycle(uint64_t ps, uint64_t hertz)
{
    return (uint64_t)((__uint128_t)ps * hertz / PS_PER_SECOND);
}

uint64_t clock_edge_ps(const struct clock_domain *domain, uint64_t cycle)
{
    return domain->origin_ps + cycle_to_ps(cycle - domain->origin_cycle, domain->hertz);
}

void clock_restart(struct clock_domain *domain, uint64_t origin_cycle, uint64_t origin_ps)
{
    domain->origin_cycle = origin_cycle;
    domain->origin_ps = origin_ps;
    domain->asked_ps = NEVER;
}

const uint64_t *clock_begin_cycle(struct clock_domain *domain, uint64_t now_ps)
{
    INVARIANT(!domain->in_cycle && domain->next_cycle != NEVER && domain->next_cycle > domain->cycle);
    domain->cycle = domain->next_cycle;
    domain->now_ps = now_ps;
    domain->in_cycle = true;
    uint64_t *marked = clock_spoke(domain, domain->cycle);
    for (size_t word = 0; word < domain->words; word++) {
        domain->due[word] = marked[word];
        domain->ticks += count_bits(marked[word]);
        marked[word] = 0;
    }
    bitset_remove(domain->wheel_used, domain->cycle % CLOCK_WHEEL_CYCLES);
    if (domain->deputy && domain->deputy->take_cycle(domain->deputy))
        return NULL;
    clock_start_hints(domain, domain->hint_host_cache, domain->due);
    return domain->due;
}

void clock_move_wakes(struct clock_domain *from, struct clock_domain *to, const uint64_t *models)
{
    FOR_EACH_MEMBER(spoke, from->wheel_used, COUNT_OF(from->wheel_used))
        for (size_t word = 0; word < from->words; word++) {
            uint64_t moved = clock_spoke(from, spoke)[word] & models[word];
            clock_spoke(from, spoke)[word] &= ~moved;
            clock_spoke(to, spoke)[word] |= moved;
            if (moved)
                clock_keep_cycle(to, spoke);
        }
}

/* The earliest cycle on the wheel, or NEVER. */
static uint64_t first_marked_cycle(const struct clock_domain *domain)
{
    for (uint64_t cycle = domain->cycle + 1; cycle <= domain->cycle + CLOCK_WHEEL_CYCLES; cycle += 64 - cycle % 64) {
        uint64_t ahead = domain->wheel_used[cycle % CLOCK_WHEEL_CYCLES / 64] >> cycle % 64;
        if (ahead)
            return cycle + lowest_bit(ahead);
    }
    return NEVER;
}

void clock_end_cycle(struct clock_domain *domain)
{
    FOR_EACH_MEMBER(index, domain->committing, domain->words) {
        bitset_remove(domain->committing, index);
        struct clocked *model = domain->models.items[index];
        model->commit(model, domain->cycle);
    }
    FOR_EACH_ITEM(relay, &domain->relays)
        (*relay)->commit(*relay, domain->cycle);
    if (domain->after_edge)
        domain->after_edge(domain->listener, domain);
    domain->in_cycle = false;
    domain->next_cycle = first_marked_cycle(domain);
}

uint64_t clock_cycle_after(struct clock_domain *domain, uint64_t now_ps)
{
    if (domain->asked_ps != now_ps) {
        domain->asked_ps = now_ps;
        domain->cycle_after_asked = domain->origin_cycle + ps_to_cycle(now_ps - domain->origin_ps, domain->hertz) + 1;
    }
    return domain->cycle_after_asked;
}

uint64_t clocked_wake_at_edge(struct clocked *model, uint64_t now_ps, uint32_t edges)
{
    struct clock_domain *domain = model->domain;
    uint64_t cycle = clock_cycle_after(domain, now_ps) + edges - 1;
    clocked_mark(model, cycle);
    if (domain->in_cycle || cycle >= domain->next_cycle)
        return cycle;
    domain->next_cycle = cycle;
    if (domain->reschedule)
        domain->reschedule(domain->driver);
    return cycle;
}
