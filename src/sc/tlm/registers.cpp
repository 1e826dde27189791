#include "sc/tlm/registers.hpp"

#include <cstring>

namespace heddle
{

using sc_core::sc_time;
using sc_core::sc_time_stamp;

constexpr uint64_t SIZE = sizeof(heddle_registers), FIRST_WRITABLE = offsetof(heddle_registers, command_ring),
                   DOORBELL = offsetof(heddle_registers, doorbell), PS_PER_NS = 1000;
constexpr heddle_registers RESET_VALUES = {HEDDLE_MAGIC, HEDDLE_INTERFACE_VERSION};

Registers::Registers(uint64_t latency_ps, std::function<void(const heddle_registers &)> on_doorbell)
    : latency_ps(latency_ps), on_doorbell(std::move(on_doorbell)), held(RESET_VALUES)
{
    spawn_method("ring_doorbell", doorbell_due, [this] { ring(); });
}

// `is_pacing` stays 0, since the platform's clock is the GPU's.
void Registers::publish(const heddle_registers &device)
{
    held.state = device.state;
    held.commands_read = device.commands_read;
    held.completions_written = device.completions_written;
}

void Registers::hold_in_reset(bool is_on)
{
    is_in_reset = is_on;
    if (!is_on)
        return;
    held = RESET_VALUES;
    doorbells.clear();
    doorbell_due.cancel();
}

// The registers as bytes, with `time_ns` brought up to a time.
uint8_t *Registers::bytes_at(const sc_time &time)
{
    held.time_ns = time.value() != 0 ? scale.to_ps(time) / PS_PER_NS : 0;
    return reinterpret_cast<uint8_t *>(&held);
}

// Whether a payload's byte enables let its byte at `index` through.
static bool is_enabled(const tlm::tlm_generic_payload &payload, unsigned index)
{
    const unsigned char *enables = payload.get_byte_enable_ptr();
    return enables == nullptr || enables[index % payload.get_byte_enable_length()] != TLM_BYTE_DISABLED;
}

static uint64_t address_of(const tlm::tlm_generic_payload &payload, unsigned index)
{
    return payload.get_address() + index % payload.get_streaming_width();
}

static tlm::tlm_response_status check_access(const tlm::tlm_generic_payload &payload)
{
    uint64_t address = payload.get_address(), span = std::min(payload.get_data_length(), payload.get_streaming_width());
    if (address >= SIZE || span > SIZE - address)
        return tlm::TLM_ADDRESS_ERROR_RESPONSE;
    if (payload.get_command() == tlm::TLM_IGNORE_COMMAND)
        return tlm::TLM_OK_RESPONSE;
    if (span == 0)
        return tlm::TLM_BURST_ERROR_RESPONSE;
    if (payload.get_data_ptr() == nullptr)
        return tlm::TLM_GENERIC_ERROR_RESPONSE;
    if (payload.get_byte_enable_ptr() != nullptr && payload.get_byte_enable_length() == 0)
        return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
    for (unsigned i = 0; payload.is_write() && i < payload.get_data_length(); i++)
        if (is_enabled(payload, i) && address_of(payload, i) < FIRST_WRITABLE)
            return tlm::TLM_COMMAND_ERROR_RESPONSE;
    return tlm::TLM_OK_RESPONSE;
}

void Registers::b_transport(tlm::tlm_generic_payload &payload, sc_time &delay)
{
    delay += scale.to_time(latency_ps);
    payload.set_response_status(check_access(payload));
    if (!payload.is_response_ok() || !(payload.is_read() || (payload.is_write() && !is_in_reset)))
        return;
    uint8_t *bytes = bytes_at(sc_time_stamp() + delay), *data = payload.get_data_ptr();
    bool rings = false;
    for (unsigned i = 0; i < payload.get_data_length(); i++) {
        uint64_t address = address_of(payload, i);
        if (!is_enabled(payload, i))
            continue;
        if (payload.is_read())
            data[i] = bytes[address];
        else
            bytes[address] = data[i];
        rings |= payload.is_write() && address - DOORBELL < sizeof held.doorbell;
    }
    if (rings) {
        doorbells.emplace_back(sc_time_stamp() + delay, held);
        doorbell_due.notify(delay);
    }
}

// The base protocol lets a target complete a transaction at once, and has it ignore phases that it does not know.
tlm::tlm_sync_enum Registers::nb_transport_fw(tlm::tlm_generic_payload &payload, tlm::tlm_phase &phase, sc_time &delay)
{
    if (phase != tlm::BEGIN_REQ)
        return tlm::TLM_ACCEPTED;
    b_transport(payload, delay);
    return tlm::TLM_COMPLETED;
}

bool Registers::get_direct_mem_ptr(tlm::tlm_generic_payload & /*payload*/, tlm::tlm_dmi &dmi)
{
    dmi.set_start_address(0);
    dmi.set_end_address(HEDDLE_REGISTER_WINDOW - 1);
    dmi.allow_read_write();
    return false;
}

unsigned Registers::transport_dbg(tlm::tlm_generic_payload &payload)
{
    uint64_t address = payload.get_address();
    bool may_write = payload.is_write() && address >= FIRST_WRITABLE && !is_in_reset;
    if (address >= SIZE || payload.get_data_length() == 0 || !(payload.is_read() || may_write))
        return 0;
    auto count = static_cast<unsigned>(std::min<uint64_t>(payload.get_data_length(), SIZE - address));
    uint8_t *bytes = bytes_at(sc_time_stamp()) + address;
    std::memcpy(may_write ? bytes : payload.get_data_ptr(), may_write ? payload.get_data_ptr() : bytes, count);
    return count;
}

// Passes on the doorbells that are due. They keep the order of their writing, even if initiators that run ahead gave
// them their times in another.
void Registers::ring()
{
    for (; !doorbells.empty() && doorbells.front().first <= sc_time_stamp(); doorbells.pop_front())
        on_doorbell(doorbells.front().second);
    if (!doorbells.empty())
        doorbell_due.notify(doorbells.front().first - sc_time_stamp());
}

} // namespace heddle
