#include "sc/clocked_module.hpp"

#include "base/host/float_mode.h"

#include <string>

namespace heddle
{

ClockedModule::ClockedModule(const sc_core::sc_module_name &name, clocked *model, bool guards_float_mode)
    : sc_module(name), model(model)
{
    using SC_CURRENT_USER_MODULE [[maybe_unused]] = ClockedModule;
    if (guards_float_mode) {
        SC_METHOD(guarded_tick);
    } else {
        SC_METHOD(tick);
    }
    sensitive << edge;
    dont_initialize();
}

void ClockedModule::tick()
{
    clocked_tick(model);
}

void ClockedModule::guarded_tick()
{
    float_mode mode;
    float_mode_enter(&mode);
    tick();
    float_mode_leave(&mode);
}

std::unique_ptr<ClockedModule> make_clocked_module(clocked *model, bool guards_float_mode)
{
    std::string name = std::string(model->kind) + "_" + std::to_string(model->index);
    return std::make_unique<ClockedModule>(name.c_str(), model, guards_float_mode);
}

DomainDriver::DomainDriver(const sc_core::sc_module_name &name, clock_domain *domain, RunLimits *limits, bool reversed)
    : sc_module(name), domain(domain), limits(limits), reversed(reversed), modules(domain->models.count)
{
    using SC_CURRENT_USER_MODULE [[maybe_unused]] = DomainDriver;
    SC_METHOD(drive);
    sensitive << turn;
    dont_initialize();
    SC_METHOD(catch_up);
    sensitive << deputy_turn;
    dont_initialize();
    for (size_t i = 0; i < modules.size(); i++) {
        clocked *model = domain->models.items[reversed ? modules.size() - 1 - i : i];
        modules[model->index] = make_clocked_module(model, false);
    }
    domain->driver = this;
    domain->reschedule = [](void *driver) { static_cast<DomainDriver *>(driver)->schedule(); };
    schedule();
}

// The modules tick in the edge's first delta cycle, and commit in its second.
void DomainDriver::drive()
{
    if (domain->in_cycle)
        end_cycle();
    else
        begin_cycle();
}

void DomainDriver::begin_cycle()
{
    clock_deputy *deputy = domain->deputy;
    bool may_begin = deputy == nullptr || deputy->before_edge(deputy);
    if (!may_begin) {
        // The edge comes first when the run goes on.
        turn.notify(sc_core::SC_ZERO_TIME);
        sc_core::sc_pause();
        return;
    }
    const uint64_t *due = clock_begin_cycle(domain, scheduled_ps);
    is_deputys_cycle = due == nullptr;
    if (!is_deputys_cycle)
        notify_modules(due);
    turn.notify(sc_core::SC_ZERO_TIME);
}

void DomainDriver::notify_modules(const uint64_t *due)
{
    if (domain->is_one_process && !reversed) {
        FOR_EACH_MEMBER(i, due, domain->words)
            clocked_tick(domain->models.items[i]);
    } else if (reversed) {
        for (size_t i = modules.size(); i-- > 0;)
            if (bitset_has(due, i))
                modules[i]->edge.notify();
    } else {
        FOR_EACH_MEMBER(i, due, domain->words)
            modules[i]->edge.notify();
    }
}

void DomainDriver::end_cycle()
{
    clock_end_cycle(domain);
    if (is_deputys_cycle)
        schedule_deputy(domain->deputy->after_cycle(domain->deputy));
    schedule();
    if (*limits->stop || (domain == limits->counted_domain && domain->ticks >= limits->last_tick))
        sc_core::sc_pause();
}

void DomainDriver::catch_up()
{
    schedule_deputy(domain->deputy->catch_up(domain->deputy));
}

void DomainDriver::schedule_deputy(uint64_t time_ps)
{
    if (time_ps != NEVER)
        deputy_turn.notify(sc_core::sc_time::from_value(time_ps) - simcontext()->time_stamp());
}

// An earlier notification replaces a later one.
void DomainDriver::schedule()
{
    if (domain->next_cycle == NEVER)
        return;
    scheduled_ps = clock_edge_ps(domain, domain->next_cycle);
    turn.notify(sc_core::sc_time::from_value(scheduled_ps) - simcontext()->time_stamp());
}

} // namespace heddle
