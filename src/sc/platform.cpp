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
    running->limits = {stop, most_ticks};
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
