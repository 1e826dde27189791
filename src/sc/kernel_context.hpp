// SystemC has one simulation per process. Giving each platform a kernel of its own is outside the standard, so all that
// depends on it is here, under one lock.
#pragma once

#include <mutex>
#include <systemc>

namespace heddle
{

// A SystemC kernel of its own, with its own time and processes.
class KernelContext
{
public:
    // While one of these lives, SystemC's functions act on this context.
    class Scope
    {
    public:
        explicit Scope(const KernelContext &context);
        ~Scope();
        Scope(const Scope &) = delete;
        Scope &operator=(const Scope &) = delete;

    private:
        std::lock_guard<std::recursive_mutex> lock;
        sc_core::sc_simcontext *outer, *outer_default;
    };

    KernelContext();
    ~KernelContext();
    KernelContext(const KernelContext &) = delete;
    KernelContext &operator=(const KernelContext &) = delete;

private:
    sc_core::sc_simcontext *kernel = nullptr;
};

} // namespace heddle
