// The system of soc.cpp, but the GPU's memory is the Verilog of ram.sv.
//
//   verilator --sc --exe --build ram.sv verilog_soc.cpp -o verilog_soc \
//       -CFLAGS "$(pkg-config --cflags heddle-systemc)" -LDFLAGS "$(pkg-config --libs heddle-systemc)"
//   obj_dir/verilog_soc soc.xml ../saxpy.ptx
#include "saxpy.hpp"

#include <Vram.h>
#include <Vram___024root.h>

#include <deque>
#include <iostream>

using sc_core::SC_NS;
using sc_core::sc_signal;
using sc_core::sc_time;

constexpr uint64_t GPU_REGISTERS = 0x10000000, MEMORY = 0x80000000, MEMORY_BYTES = 1 << 20;
constexpr uint64_t GPU_MEMORY = 0x82000000, GPU_MEMORY_BYTES = 2 << 20, WORD_BYTES = 8;

// Turns transactions into words on the pins, one a cycle. Each caller waits for its own, so that they overlap.
class VerilogMemory : public sc_core::sc_module
{
public:
    tlm_utils::simple_target_socket<VerilogMemory, 64> socket{"socket"};
    sc_signal<uint32_t> reads, writes;

    VerilogMemory(const sc_core::sc_module_name &name, sc_core::sc_clock &clock) : sc_module(name)
    {
        ram.clock(clock), ram.request(request), ram.is_write(is_write), ram.address(address), ram.strobes(strobes);
        ram.write_data(write_data), ram.response(response), ram.read_data(read_data);
        ram.reads(reads), ram.writes(writes);
        socket.register_b_transport(this, &VerilogMemory::transport);
        socket.register_transport_dbg(this, &VerilogMemory::debug);
        sc_core::sc_spawn([this, &clock] {
            for (;;) {
                sc_core::wait(clock.negedge_event());
                take_response();
                drive_request();
            }
        });
    }

private:
    struct Word {
        tlm::tlm_generic_payload *payload;
        unsigned offset;
        sc_core::sc_event *ends; // if it is its transaction's last
    };

    void transport(tlm::tlm_generic_payload &payload, sc_time &delay)
    {
        unsigned bytes = payload.get_data_length();
        if ((payload.get_address() | bytes) % WORD_BYTES != 0 || payload.get_streaming_width() < bytes) {
            payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
            return;
        }
        sc_core::wait(std::exchange(delay, sc_core::SC_ZERO_TIME));
        sc_core::sc_event done;
        for (unsigned offset = 0; offset < bytes; offset += WORD_BYTES)
            waiting.push_back({&payload, offset, offset + WORD_BYTES == bytes ? &done : nullptr});
        sc_core::wait(done);
        payload.set_response_status(tlm::TLM_OK_RESPONSE);
    }

    // The GPU's data comes this way, and only its time through the pins.
    unsigned debug(tlm::tlm_generic_payload &payload)
    {
        return move_debug_data(payload, reinterpret_cast<unsigned char *>(&ram.rootp->ram__DOT__words[0]),
                               GPU_MEMORY_BYTES);
    }

    void drive_request()
    {
        request = !waiting.empty();
        if (waiting.empty())
            return;
        const Word &word = sent.emplace_back(waiting.front());
        waiting.pop_front();
        uint64_t value = 0;
        uint32_t enabled = 0;
        std::memcpy(&value, word.payload->get_data_ptr() + word.offset, WORD_BYTES);
        for (unsigned i = 0; i < WORD_BYTES; i++)
            enabled |= is_enabled(*word.payload, word.offset + i) ? 1U << i : 0;
        is_write = word.payload->is_write();
        address = static_cast<uint32_t>((word.payload->get_address() + word.offset) / WORD_BYTES);
        strobes = enabled;
        write_data = value;
    }

    void take_response()
    {
        if (!response)
            return;
        const Word &word = sent.front();
        for (unsigned i = 0; i < WORD_BYTES && word.payload->is_read(); i++)
            if (is_enabled(*word.payload, word.offset + i))
                word.payload->get_data_ptr()[word.offset + i] = static_cast<unsigned char>(read_data.read() >> 8 * i);
        if (word.ends != nullptr)
            word.ends->notify();
        sent.pop_front();
    }

    Vram ram{"ram"};
    sc_signal<bool> request, is_write, response;
    sc_signal<uint32_t> address, strobes;
    sc_signal<uint64_t> write_data, read_data;
    std::deque<Word> waiting, sent;
};

int sc_main(int argc, char *argv[])
{
    if (argc != 3) {
        std::cerr << "usage: verilog_soc soc.xml saxpy.ptx\n";
        return 2;
    }
    bool passed = false;

    heddle_sc::gpu<64> gpu(
        "gpu", heddle_sc::options().hardware(argv[1]).set("dram.size=2MiB").set("l2.size=32KiB").empty_writes());
    sc_core::sc_clock clock("clock", sc_time(1, SC_NS));
    Bus bus("bus");
    Memory memory("memory", MEMORY_BYTES, sc_time(10, SC_NS));
    VerilogMemory gpu_memory("gpu_memory", clock);
    Processor cpu("cpu", [&] {
        Driver driver(cpu, GPU_REGISTERS, MEMORY);
        passed = run_saxpy(cpu, driver, read_file(argv[2]), 1 << 14);
        sc_core::sc_pause(); // since the clock would run for ever
    });
    sc_signal<bool> interrupt("interrupt"), reset("reset");

    cpu.socket.bind(bus.initiators);
    gpu.dma.bind(bus.initiators);
    bus.map(GPU_REGISTERS, HEDDLE_REGISTER_WINDOW, gpu.registers);
    bus.map(MEMORY, MEMORY_BYTES, memory.socket);
    bus.map(GPU_MEMORY, GPU_MEMORY_BYTES, gpu_memory.socket);
    gpu.interrupt.bind(interrupt);
    cpu.interrupt.bind(interrupt);
    gpu.reset.bind(reset);

    sc_core::sc_start();

    std::cout << (passed ? "PASS" : "FAIL") << ": the kernel took " << gpu.statistic("cycles", 0)
              << " cycles; the Verilog counted " << gpu_memory.reads << " reads and " << gpu_memory.writes
              << " writes\n";
    return passed ? 0 : 1;
}
