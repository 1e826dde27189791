// The SystemC side of a clock domain. An sc_clock would cost time on every edge, awake or not; here a driver visits
// only the edges at which some module has asked to run, and derives each one's time from its count.
#pragma once

#include "sc/platform.h"

#include <memory>
#include <systemc>
#include <vector>

namespace heddle
{

// An SM, a router, an L2 slice or a memory controller, as a SystemC module whose one method is the model's tick.
class ClockedModule : public sc_core::sc_module
{
public:
    ClockedModule(const sc_core::sc_module_name &name, clocked *model, bool guards_float_mode);
    sc_core::sc_event edge; // notified in each cycle in which the model is due

private:
    void tick();
    void guarded_tick();
    clocked *model;
};

// Makes a model's module, named after its kind and index. In a user's platform, among others' processes, each tick must
// guard the floating-point mode: set it, and restore it afterwards.
std::unique_ptr<ClockedModule> make_clocked_module(clocked *model, bool guards_float_mode);

// When a run should end; shared by all drivers.
struct RunLimits {
    const bool *stop = nullptr;
    const clock_domain *counted_domain = nullptr;
    uint64_t last_tick = 0; // of that domain
};

// The module that runs one clock domain: it owns the models' modules, and takes the domain through its cycles.
class DomainDriver : public sc_core::sc_module
{
public:
    DomainDriver(const sc_core::sc_module_name &name, clock_domain *domain, RunLimits *limits, bool reversed);

private:
    void drive();
    void begin_cycle();
    void end_cycle();
    void notify_modules(const uint64_t *due);
    void schedule();
    void catch_up();
    void schedule_deputy(uint64_t time_ps);

    clock_domain *domain;
    RunLimits *limits;
    bool reversed;
    bool is_deputys_cycle = false; // the latest, whose modules have handed their ticks to the deputy
    uint64_t scheduled_ps = 0;     // of the next edge
    sc_core::sc_event turn;        // at an edge, and again one delta cycle later
    sc_core::sc_event deputy_turn; // when the domain's deputy must catch up
    std::vector<std::unique_ptr<ClockedModule>> modules;
};

} // namespace heddle
