#include "base/host/float_mode.h"
#include "sc/clocked_module.hpp"
#include "sc/kernel_context.hpp"

using heddle::KernelContext;

// SystemC's default resolution is the picosecond, which is the models' unit too.
struct platform {
    KernelContext context;
    heddle::RunLimits limits;
    std::vector<std::unique_ptr<heddle::DomainDriver>> drivers;
};

platform *platform_create(clock_domain *domains, size_t domain_count, bool reversed, error *failure)
{
    platform *made = nullptr;
    try {
        made = new platform;
        made->limits.counted_domain = domains;
        KernelContext::Scope scope(made->context);
        for (size_t i = 0; i < domain_count; i++) {
            clock_domain *domain = &domains[reversed ? domain_count - 1 - i : i];
            made->drivers.push_back(
                std::make_unique<heddle::DomainDriver>(domain->name, domain, &made->limits, reversed));
        }
        return made;
    } catch (const std::exception &exception) {
        error_write(failure, "cannot build the SystemC platform: %s", exception.what());
        platform_destroy(made);
        return nullptr;
    }
}

void platform_destroy(platform *running)
{
    if (running == nullptr)
        return;
    {
        KernelContext::Scope scope(running->context);
        running->drivers.clear();
    }
    delete running;
}

uint64_t platform_run(platform *running, uint64_t limit_ps, const bool *stop, uint64_t most_ticks)
{
    KernelContext::Scope scope(running->context);
    // A deputy finds that a run must end up to a cycle late, so the kernel may be past a near limit already.
    if (limit_ps <= sc_core::sc_time_stamp().value())
        return limit_ps;
    running->limits.stop = stop;
    uint64_t ticks = running->limits.counted_domain->ticks;
    running->limits.last_tick = ticks + std::min(most_ticks, NEVER - ticks);
    bool has_failed = false;
    float_mode mode;
    float_mode_enter(&mode);
    try {
        if (limit_ps == NEVER)
            sc_core::sc_start();
        else
            sc_core::sc_start(sc_core::sc_time::from_value(limit_ps) - sc_core::sc_time_stamp());
    } catch (const std::exception &) {
        has_failed = true;
    }
    float_mode_leave(&mode);
    return has_failed ? NEVER : sc_core::sc_time_stamp().value();
}

template <bool reversed> static void *create_simulation(clock_domain *domains, size_t domain_count, error *failure)
{
    return platform_create(domains, domain_count, reversed, failure);
}

static uint64_t run_simulation(void *simulation, uint64_t limit_ps, const bool *stop, uint64_t most_ticks)
{
    return platform_run(static_cast<platform *>(simulation), limit_ps, stop, most_ticks);
}

static void destroy_simulation(void *simulation)
{
    platform_destroy(static_cast<platform *>(simulation));
}

const clock_driver systemc_driver = {create_simulation<false>, run_simulation, destroy_simulation};
const clock_driver reversed_systemc_driver = {create_simulation<true>, run_simulation, destroy_simulation};
