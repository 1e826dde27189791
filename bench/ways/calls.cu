// What bench/ways-in measures of CUDA's calls: calls graphs|copies|registered|rounds.
// Each line of output is a case's name, its time and its baseline's, in seconds and between tabs.
#include <cuda_runtime.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "timer.h"

constexpr size_t SMALL_BYTES = 4096, LARGE_BYTES = 32 << 20;
constexpr int BLOCK = 256;

static void check(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

// The least time of some calls, and of the wait for them.
template <class F> static double least_seconds(F calls) {
  struct timer timer = {};
  while (timer_repeats(&timer)) {
    calls();
    check(cudaDeviceSynchronize());
  }
  return timer.least_seconds;
}

static void print(const std::string& name, size_t bytes, double seconds, double baseline) {
  printf("%s, %s\t%.9f\t%.9f\n", name.c_str(), bytes == SMALL_BYTES ? "4 KiB" : "32 MiB", seconds, baseline);
}

enum Kind { DEVICE, PAGEABLE, PINNED, REGISTERED };
static const std::string kind_names[] = {"device", "pageable", "pinned", "registered"};

// LARGE_BYTES of zeros, which are never freed.
static char* allocate(Kind kind) {
  void* memory = nullptr;
  if (kind == DEVICE) {
    check(cudaMalloc(&memory, LARGE_BYTES));
    check(cudaMemset(memory, 0, LARGE_BYTES));
    return static_cast<char*>(memory);
  }
  if (kind == PINNED)
    check(cudaMallocHost(&memory, LARGE_BYTES));
  else
    memory = aligned_alloc(4096, LARGE_BYTES);
  explicit_bzero(memory, LARGE_BYTES);
  if (kind == REGISTERED) check(cudaHostRegister(memory, LARGE_BYTES, cudaHostRegisterDefault));
  return static_cast<char*>(memory);
}

// Graphs, against the same launches in a stream

__global__ void count_launch(int* launches) { ++*launches; }

static void graphs() {
  int* launches = reinterpret_cast<int*>(allocate(DEVICE));
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  for (int nodes : {1, 1000}) {
    auto launch_all = [&] {
      for (int i = 0; i < nodes; i++) count_launch<<<1, 1, 0, stream>>>(launches);
    };
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_all();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    double seconds = least_seconds([&] { check(cudaGraphLaunch(executable, stream)); });
    printf("a graph of %d\t%.9f\t%.9f\n", nodes, seconds, least_seconds(launch_all));
  }
}

// Copies and fills, against memcpy or memset and a byte's way to another process and back

static double round_trip_seconds() {
  int there[2], back[2];
  char byte = 0;
  if (pipe(there) != 0 || pipe(back) != 0) fail("no pipes");
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) continue;
    _exit(0);
  }
  struct timer timer = {};
  while (timer_repeats(&timer))
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) fail("no round trip");
  close(there[1]);
  return timer.least_seconds;
}

template <class F> static double host_seconds(F work) {
  struct timer timer = {};
  while (timer_repeats(&timer)) work();
  return timer.least_seconds;
}

static void copies() {
  constexpr size_t ROW = 256, PITCH = 512;
  const double round_trip = round_trip_seconds();
  char *device = allocate(DEVICE), *plain_from = allocate(PAGEABLE), *plain_to = allocate(PAGEABLE);
  char* others[] = {allocate(DEVICE), allocate(PAGEABLE), allocate(PINNED), allocate(REGISTERED)};
  for (size_t bytes : {SMALL_BYTES, LARGE_BYTES}) {
    const double fill = round_trip + host_seconds([&] { memset(plain_from, 1, bytes); });
    const double whole = round_trip + host_seconds([&] { memcpy(plain_to, plain_from, bytes); });
    const double rows = round_trip + host_seconds([&] {
      for (size_t at = 0; at < bytes; at += PITCH) memcpy(plain_to + at, plain_from + at, ROW);
    });
    print("memset", bytes, least_seconds([&] { check(cudaMemset(device, 1, bytes)); }), fill);
    auto measure = [&](const std::string& name, char* to, char* from) {
      auto copy = [&] { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); };
      auto copy_rows = [&] { check(cudaMemcpy2D(to, PITCH, from, PITCH, ROW, bytes / PITCH, cudaMemcpyDefault)); };
      print(name, bytes, least_seconds(copy), whole);
      print("pitched, " + name, bytes, least_seconds(copy_rows), rows);
    };
    for (Kind kind : {DEVICE, PAGEABLE, PINNED, REGISTERED}) {
      measure("to " + kind_names[kind], others[kind], device);
      if (kind != DEVICE) measure("from " + kind_names[kind], device, others[kind]);
    }
  }
}

// Kernels on registered memory, against the same on device memory

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void store_every_other(int n, float a, const float* x, float* y) {
  int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) y[i] = a * x[i] + y[i] + 1;
}

// n is a power of two.
__global__ void gather(int n, float a, const float* x, float* y) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i * 40503 & (n - 1)];
}

static void registered() {
  const std::pair<const char*, decltype(&saxpy)> kernels[] = {
      {"saxpy", saxpy}, {"gapped stores", store_every_other}, {"gather", gather}};
  char *device[] = {allocate(DEVICE), allocate(DEVICE)}, *host[] = {allocate(REGISTERED), allocate(REGISTERED)};
  check(cudaMemset(device[0], 0x3f, LARGE_BYTES));
  memset(host[0], 0x3f, LARGE_BYTES);
  for (char*& memory : host) check(cudaHostGetDevicePointer(&memory, memory, 0));
  for (size_t bytes : {SMALL_BYTES, LARGE_BYTES})
    for (const auto& kernel : kernels) {
      const int n = bytes / sizeof(float);
      float a = 1;
      auto seconds_on = [&](char** xy) {
        return least_seconds([&] { kernel.second<<<n / BLOCK, BLOCK>>>(n, a++, (float*)xy[0], (float*)xy[1]); });
      };
      double baseline = seconds_on(device);
      print(kernel.first, bytes, seconds_on(host), baseline);
    }
}

// The job of library.c and platform.cpp, which has no baseline of its own

static void rounds() {
  float *x = reinterpret_cast<float*>(allocate(DEVICE)), *y = reinterpret_cast<float*>(allocate(DEVICE));
  for (size_t bytes : {SMALL_BYTES, LARGE_BYTES}) {
    const int n = bytes / sizeof(float);
    std::vector<float> ones(n, 1), sums(n);
    check(cudaMemcpy(x, ones.data(), bytes, cudaMemcpyHostToDevice));
    double seconds = least_seconds([&] {
      check(cudaMemcpy(y, ones.data(), bytes, cudaMemcpyHostToDevice));
      saxpy<<<n / BLOCK, BLOCK>>>(n, 2, x, y);
      check(cudaMemcpy(sums.data(), y, bytes, cudaMemcpyDeviceToHost));
    });
    if (sums.back() != 3) fail("a wrong sum");
    printf("%.9f\n", seconds);
  }
}

int main(int argc, char** argv) {
  const std::pair<std::string, void (*)()> parts[] = {
      {"graphs", graphs}, {"copies", copies}, {"registered", registered}, {"rounds", rounds}};
  for (const auto& part : parts)
    if (argc == 2 && part.first == argv[1]) {
      part.second();
      return 0;
    }
  fail("usage: calls graphs|copies|registered|rounds");
}
