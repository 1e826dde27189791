// A platform for tests: the example's processor and bus, a GPU, and a memory that can answer in every way that the base
// protocol allows, and checks the initiator's side of it.
#pragma once

#include "../../examples/systemc/saxpy.hpp"

#include <tlm_utils/peq_with_get.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#define EXPECT(condition) \
    ((condition) ? (void)0 : throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition))

inline sc_core::sc_time nanoseconds(double count)
{
    return {count, sc_core::SC_NS};
}

class StrictMemory : public sc_core::sc_module, public tlm::tlm_fw_transport_if<>
{
public:
    enum Manner { ANNOTATES, WAITS, FOUR_PHASES, SKIPS_END_REQUEST, RETURNS_END_REQUEST, RETURNS_RESPONSE, COMPLETES };

    tlm::tlm_target_socket<32> socket{"socket"};
    tlm_utils::simple_target_socket<StrictMemory, 64> processor_socket{"processor_socket"};

    Manner manner = ANNOTATES;
    sc_core::sc_time latency = nanoseconds(100), byte_latency;
    bool grants_dmi = false, has_debug = true, takes_byte_enables = true, heeds_byte_enables = true;
    // VCML's rules: a transaction enables some byte, and a debug access moves nothing if it runs past a memory's end.
    bool is_like_vcml = false;
    uint64_t second_memory_start = 0;
    std::function<void(tlm::tlm_generic_payload &)> on_request;
    uint64_t counted_from = 0, bytes_read = 0, bytes_written = 0, requests = 0, debug_calls = 0;
    size_t most_outstanding = 0;
    sc_core::sc_time most_ahead;
    std::vector<unsigned char> bytes;

    StrictMemory(const sc_core::sc_module_name &name, size_t size) : sc_module(name), bytes(size)
    {
        socket.bind(*this);
        processor_socket.register_b_transport(this, &StrictMemory::serve_processor);
        sc_core::sc_spawn([this] { end_requests(); });
        sc_core::sc_spawn([this] { begin_responses(); });
    }

    // A pointer that outlives its invalidation then finds rubbish, and what it writes is lost.
    void move()
    {
        socket->invalidate_direct_mem_ptr(0, bytes.size() - 1);
        abandoned.swap(bytes);
        bytes = abandoned;
        std::memset(abandoned.data(), 0xee, abandoned.size());
    }

    void b_transport(tlm::tlm_generic_payload &payload, sc_core::sc_time &delay) override
    {
        EXPECT(manner <= WAITS && sc_core::sc_get_current_process_handle().proc_kind() == sc_core::SC_THREAD_PROC_);
        most_ahead = std::max(most_ahead, delay);
        begin(payload);
        delay += latency;
        if (manner == WAITS)
            sc_core::wait(std::exchange(delay, sc_core::SC_ZERO_TIME));
        perform(payload);
    }

    tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload &payload, tlm::tlm_phase &phase,
                                       sc_core::sc_time &delay) override
    {
        EXPECT(manner > WAITS && payload.has_mm() && payload.get_ref_count() > 0);
        if (phase == tlm::END_RESP) {
            EXPECT(responding == &payload && sc_core::sc_time_stamp() + delay >= response_begin);
            responding = nullptr;
            response_ended.notify(delay);
            return tlm::TLM_COMPLETED;
        }
        EXPECT(phase == tlm::BEGIN_REQ && requesting == nullptr && sc_core::sc_time_stamp() + delay >= request_end);
        begin(payload);
        if (manner == COMPLETES || (manner == RETURNS_RESPONSE && responding == nullptr)) {
            perform(payload);
            request_end = response_begin = sc_core::sc_time_stamp() + (delay += latency);
            responding = manner == COMPLETES ? nullptr : &payload;
            phase = manner == COMPLETES ? tlm::BEGIN_REQ : tlm::BEGIN_RESP;
            return manner == COMPLETES ? tlm::TLM_COMPLETED : tlm::TLM_UPDATED;
        }
        due.notify(payload, delay + latency);
        if (manner == RETURNS_END_REQUEST) {
            phase = tlm::END_REQ;
            request_end = sc_core::sc_time_stamp() + (delay += nanoseconds(2));
            return tlm::TLM_UPDATED;
        }
        requesting = &payload;
        if (manner == FOUR_PHASES)
            accepted.notify(delay + nanoseconds(1));
        return tlm::TLM_ACCEPTED;
    }

    bool get_direct_mem_ptr(tlm::tlm_generic_payload & /*payload*/, tlm::tlm_dmi &dmi) override
    {
        EXPECT(dmi.get_dmi_ptr() == nullptr && dmi.is_none_allowed());
        dmi.set_dmi_ptr(grants_dmi ? bytes.data() : nullptr);
        dmi.set_end_address(bytes.size() - 1);
        dmi.allow_read_write();
        dmi.set_read_latency(byte_latency);
        dmi.set_write_latency(byte_latency);
        return grants_dmi;
    }

    unsigned transport_dbg(tlm::tlm_generic_payload &payload) override
    {
        debug_calls++;
        if (is_like_vcml && payload.get_address() < second_memory_start &&
            payload.get_address() + payload.get_data_length() > second_memory_start)
            return 0;
        return has_debug ? move_debug_data(payload, bytes.data(), bytes.size()) : 0;
    }

private:
    void serve_processor(tlm::tlm_generic_payload &payload, sc_core::sc_time &delay)
    {
        payload.set_response_status(move_data(payload, bytes.data(), bytes.size()));
        delay += nanoseconds(1);
    }

    static std::vector<unsigned char> written_by(const tlm::tlm_generic_payload &payload)
    {
        return {payload.get_data_ptr(), payload.get_data_ptr() + (payload.is_write() ? payload.get_data_length() : 0)};
    }

    void begin(tlm::tlm_generic_payload &payload)
    {
        EXPECT(payload.get_response_status() == tlm::TLM_INCOMPLETE_RESPONSE && !payload.is_dmi_allowed());
        EXPECT(payload.get_data_length() > 0 && payload.get_streaming_width() == payload.get_data_length());
        const unsigned char *enables = payload.get_byte_enable_ptr();
        EXPECT(!is_like_vcml || enables == nullptr ||
               std::count(enables, enables + payload.get_byte_enable_length(), TLM_BYTE_ENABLED) > 0);
        EXPECT(outstanding.emplace(&payload, written_by(payload)).second);
        most_outstanding = std::max(most_outstanding, outstanding.size());
        requests++;
        if (on_request)
            on_request(payload);
    }

    // As late as it can be, so that a stale write would do harm.
    void perform(tlm::tlm_generic_payload &payload)
    {
        EXPECT(outstanding.at(&payload) == written_by(payload));
        outstanding.erase(&payload);
        if (!takes_byte_enables && payload.get_byte_enable_ptr() != nullptr) {
            payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
            return;
        }
        unsigned char *enables = payload.get_byte_enable_ptr();
        payload.set_byte_enable_ptr(heeds_byte_enables ? enables : nullptr);
        payload.set_response_status(move_data(payload, bytes.data(), bytes.size()));
        payload.set_byte_enable_ptr(enables);
        payload.set_dmi_allowed(grants_dmi);
        if (payload.get_address() >= counted_from)
            (payload.is_write() ? bytes_written : bytes_read) += payload.get_data_length();
    }

    void call_back(tlm::tlm_generic_payload &payload, tlm::tlm_phase phase, sc_core::sc_time delay)
    {
        if (requesting == &payload) {
            requesting = nullptr;
            request_end = sc_core::sc_time_stamp() + delay;
        }
        if (socket->nb_transport_bw(payload, phase, delay) != tlm::TLM_ACCEPTED && responding == &payload)
            responding = nullptr;
    }

    void end_requests()
    {
        for (;;) {
            sc_core::wait(accepted);
            call_back(*requesting, tlm::END_REQ, nanoseconds(1));
        }
    }

    void begin_responses()
    {
        for (;; sc_core::wait(due.get_event()))
            while (tlm::tlm_generic_payload *payload = due.get_next_transaction()) {
                while (responding != nullptr)
                    sc_core::wait(response_ended);
                perform(*payload);
                responding = payload;
                response_begin = sc_core::sc_time_stamp();
                call_back(*payload, tlm::BEGIN_RESP, sc_core::SC_ZERO_TIME);
            }
    }

    std::vector<unsigned char> abandoned;
    std::map<tlm::tlm_generic_payload *, std::vector<unsigned char>> outstanding;
    tlm::tlm_generic_payload *requesting = nullptr, *responding = nullptr;
    sc_core::sc_time request_end, response_begin;
    sc_core::sc_event accepted, response_ended;
    tlm_utils::peq_with_get<tlm::tlm_generic_payload> due{"due"};
};

// The driver has the lower half of the memory, and an external GPU the upper.
struct Rig : sc_core::sc_module {
    static constexpr uint64_t REGISTERS = 0x10000000, HALF = 4 << 20;
    using Program = std::function<void(Rig &, Driver &)>;

    heddle_sc::gpu<64, 32> gpu;
    Bus bus{"bus"};
    StrictMemory memory{"memory", 2 * HALF};
    Processor cpu;
    sc_core::sc_signal<bool> interrupt{"interrupt"}, reset{"reset"};
    bool is_done = false;

    Rig(const sc_core::sc_module_name &name, const heddle_sc::options &options, const Program &program)
        : sc_module(name), gpu("gpu", options), cpu("cpu", [this, program] {
              Driver driver(cpu, REGISTERS, 0);
              program(*this, driver);
              is_done = true;
          })
    {
        memory.counted_from = HALF;
        cpu.socket.bind(bus.initiators);
        bus.map(REGISTERS, HEDDLE_REGISTER_WINDOW, gpu.registers);
        bus.map(0, 2 * HALF, memory.processor_socket);
        gpu.dma.bind(memory.socket);
        gpu.interrupt.bind(interrupt);
        cpu.interrupt.bind(interrupt);
        gpu.reset.bind(reset);
    }
};
