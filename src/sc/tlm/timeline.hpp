// A hosted GPU's time: its clocks' edges, the answers from external memory, and the device's own steps. One process
// takes them all in the order of their picoseconds, so that a kernel with a coarser resolution changes no result.
#pragma once

#include "sc/tlm/kernel.hpp"

#include "sc/clocked_module.hpp"

#include <deque>

namespace heddle
{

class Timeline
{
public:
    // Hears of what the timeline has done.
    struct Listener {
        // Called when a cycle has ended, which may have made bursts for external memory.
        virtual void after_cycle() = 0;
        // Called when the device has had a step, which may have completed commands.
        virtual void after_step() = 0;
        virtual ~Listener() = default;
    };

    // Builds a module for each of the GPU's clocked models, while the platform is being elaborated.
    Timeline(hosted *gpu, Listener *listener);

    // Has the device take a step at the present time. Any process may call it.
    void ask_for_step();
    // Gives a burst its response at the present time. Any process may call it.
    void answer(void *token);

private:
    // The modules of one clock domain.
    struct Domain : sc_core::sc_module {
        Domain(const sc_core::sc_module_name &name, clock_domain *clock);
        uint64_t next_edge_ps();
        void begin_cycle();

        clock_domain *clock;
        uint64_t known_cycle = NEVER, known_ps = NEVER; // the last edge whose time was worked out
        std::vector<std::unique_ptr<ClockedModule>> modules;
    };

    void drive();
    bool begin_cycles();

    hosted *gpu;
    Listener *listener;
    TimeScale scale;
    std::vector<std::unique_ptr<Domain>> domains;
    std::deque<std::pair<uint64_t, void *>> answers; // the time and the token of each that is yet to be passed on
    uint64_t now_ps = 0;
    uint64_t step_ps = NEVER;  // when the device wants its next step
    uint64_t asked_ps = NEVER; // when one was asked for; a step that is due earlier does not count
    bool in_cycle = false;
    sc_core::sc_event turn; // runs `drive`
};

} // namespace heddle
