// The rounds of calls.cu, through the TLM module on the examples' platform: platform saxpy.ptx.
// Prints the seconds of a small and of a large one.
#include "../../examples/systemc/saxpy.hpp"
#include "timer.h"

constexpr uint64_t GPU_REGISTERS = 0x10000000, MEMORY = 0x80000000, MEMORY_BYTES = 128 << 20;
constexpr uint32_t SMALL_COUNT = 1 << 10, LARGE_COUNT = 1 << 23, BLOCK = 256;

// The examples' memory moves a byte at a time, which would be most of what is measured. So the processor leaves its
// data where the GPU's DMA finds it.
static void measure(Driver& driver, Processor& cpu, uint32_t kernel, uint32_t count) {
  const uint64_t bytes = count * sizeof(float), ones = MEMORY + MEMORY_BYTES / 4, sums = ones + bytes;
  struct {
    uint32_t n;
    float a;
    uint64_t x, y;
  } parameters = {count, 2, driver.allocate(bytes), driver.allocate(bytes)};
  cpu.write(ones, std::vector<float>(count, 1).data(), bytes);
  driver.call(driver.dma(HEDDLE_DMA_TO_DEVICE, parameters.x, ones, bytes));
  struct timer timer = {};
  while (timer_repeats(&timer)) {
    driver.call(driver.dma(HEDDLE_DMA_TO_DEVICE, parameters.y, ones, bytes));
    driver.launch(kernel, count / BLOCK, BLOCK, parameters);
    driver.wait_for_kernels();
    driver.call(driver.dma(HEDDLE_DMA_FROM_DEVICE, parameters.y, sums, bytes));
  }
  float last;
  cpu.read(sums + bytes - sizeof last, &last, sizeof last);
  if (last != 3) fail("a wrong sum");
  printf("%.9f\n", timer.least_seconds);
}

int sc_main(int argc, char* argv[]) {
  if (argc != 2) fail("usage: platform saxpy.ptx");
  tlm::tlm_global_quantum::instance().set(sc_core::sc_time(100, sc_core::SC_NS));
  heddle_sc::gpu<64> gpu("gpu", heddle_sc::options().mode("functional"));
  Bus bus("bus");
  Memory memory("memory", MEMORY_BYTES, sc_core::sc_time(80, sc_core::SC_NS));
  Processor cpu("cpu", [&] {
    Driver driver(cpu, GPU_REGISTERS, MEMORY);
    const uint32_t kernel = driver.load_kernel(read_file(argv[1]), "saxpy");
    measure(driver, cpu, kernel, SMALL_COUNT);
    measure(driver, cpu, kernel, LARGE_COUNT);
  });
  sc_core::sc_signal<bool> interrupt("interrupt"), reset("reset");

  cpu.socket.bind(bus.initiators);
  gpu.dma.bind(bus.initiators);
  bus.map(GPU_REGISTERS, HEDDLE_REGISTER_WINDOW, gpu.registers);
  bus.map(MEMORY, MEMORY_BYTES, memory.socket);
  gpu.interrupt.bind(interrupt);
  cpu.interrupt.bind(interrupt);
  gpu.reset.bind(reset);
  sc_core::sc_start();
  return 0;
}
