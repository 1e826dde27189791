// The GPU's registers, behind its target socket. An access never waits: it takes effect at once and adds to its delay.
// Only the doorbell has a side effect, and that comes at the initiator's own time, however far ahead that is.
#pragma once

#include "sc/tlm/kernel.hpp"

#include <deque>
#include <tlm>

namespace heddle
{

class Registers : public tlm::tlm_fw_transport_if<>
{
public:
    // `on_doorbell` gets the registers as they were when the doorbell was written.
    Registers(uint64_t latency_ps, std::function<void(const heddle_registers &)> on_doorbell);

    // The registers as the driver would read them.
    const heddle_registers &values() const
    {
        return held;
    }
    // Shows the driver new values of the registers that the device writes.
    void publish(const heddle_registers &device);
    // Follows the reset signal. While that is on, the registers have their first values and writes are lost.
    void hold_in_reset(bool is_on);

    // Reads or writes registers.
    void b_transport(tlm::tlm_generic_payload &payload, sc_core::sc_time &delay) override;
    // Reads or writes registers, and completes the transaction at once.
    tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload &payload, tlm::tlm_phase &phase,
                                       sc_core::sc_time &delay) override;
    // Refuses DMI, since the doorbell must be seen.
    bool get_direct_mem_ptr(tlm::tlm_generic_payload &payload, tlm::tlm_dmi &dmi) override;
    // Reads or writes registers in no time, and never rings the doorbell.
    unsigned transport_dbg(tlm::tlm_generic_payload &payload) override;

private:
    uint8_t *bytes_at(const sc_core::sc_time &time);
    void ring();

    uint64_t latency_ps;
    std::function<void(const heddle_registers &)> on_doorbell;
    TimeScale scale;
    heddle_registers held;
    bool is_in_reset = false;
    std::deque<std::pair<sc_core::sc_time, heddle_registers>> doorbells; // written, and not yet due
    sc_core::sc_event doorbell_due;
};

} // namespace heddle
