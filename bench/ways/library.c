// The rounds of calls.cu, through the C library: library saxpy.ptx. Prints the seconds of a small and of a large one.
#include <heddle/heddle.h>

#include "timer.h"

enum { SMALL_COUNT = 1 << 10, LARGE_COUNT = 1 << 23, BLOCK = 256 };

static struct heddle* gpu;

static void check(bool has_succeeded) {
  if (!has_succeeded) fail(heddle_message(gpu));
}

static void measure(uint32_t module, uint32_t count) {
  static float ones[LARGE_COUNT], sums[LARGE_COUNT];
  const size_t bytes = count * sizeof(float);
  const struct heddle_shape shape = {.grid = {count / BLOCK}, .block = {BLOCK}};
  const float a = 2;
  uint64_t x, y;
  for (uint32_t i = 0; i < count; i++) ones[i] = 1;
  check(heddle_allocate(gpu, bytes, &x));
  check(heddle_allocate(gpu, bytes, &y));
  check(heddle_write(gpu, x, ones, bytes));
  struct timer timer = {0};
  while (timer_repeats(&timer)) {
    check(heddle_write(gpu, y, ones, bytes));
    check(heddle_launch(gpu, module, "saxpy", &shape, (const void*[]){&count, &a, &x, &y}, 4));
    check(heddle_read(gpu, sums, y, bytes));
  }
  if (sums[count - 1] != 3) fail("a wrong sum");
  printf("%.9f\n", timer.least_seconds);
}

int main(int argc, char** argv) {
  static char ptx[1 << 16];
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (!file) fail("usage: library saxpy.ptx");
  const size_t ptx_bytes = fread(ptx, 1, sizeof ptx, file);
  fclose(file);

  uint32_t module;
  gpu = heddle_create();
  if (!gpu) fail("out of memory");
  check(heddle_set_mode(gpu, "functional"));
  check(heddle_load_module(gpu, argv[1], ptx, ptx_bytes, &module));
  measure(module, SMALL_COUNT);
  measure(module, LARGE_COUNT);
  heddle_destroy(gpu);
}
