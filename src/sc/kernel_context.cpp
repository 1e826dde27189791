#include "sc/kernel_context.hpp"

// libsystemc refers to sc_main when it is loaded, though only its own main would call it.
extern "C" __attribute__((weak, visibility("default"))) int sc_main(int /*argc*/, char * /*argv*/[])
{
    return 1;
}

namespace heddle
{

static std::recursive_mutex &kernel_mutex()
{
    static std::recursive_mutex mutex;
    return mutex;
}

KernelContext::Scope::Scope(const KernelContext &context)
    : lock(kernel_mutex()), outer(sc_core::sc_curr_simcontext), outer_default(sc_core::sc_default_global_context)
{
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = context.kernel;
}

KernelContext::Scope::~Scope()
{
    sc_core::sc_curr_simcontext = outer;
    sc_core::sc_default_global_context = outer_default;
}

KernelContext::KernelContext()
{
    Scope scope(*this);
    kernel = sc_core::sc_get_curr_simcontext();
    // Standard output belongs to the user's program.
    sc_core::sc_report_handler::set_actions(sc_core::SC_ID_NO_SC_START_ACTIVITY_, sc_core::SC_DO_NOTHING);
}

KernelContext::~KernelContext()
{
    Scope scope(*this);
    delete kernel;
}

} // namespace heddle
