/* A device in the test's own process, on which to run PTX. All of it is cleaned up when the test ends. */
#pragma once

#include "attach/library/direct.h"
#include "device/lifecycle.h"
#include "sc/platform.h"
#include "support/test.h"
#include "system/simulator.h"

struct rig {
    struct hardware hardware;
    struct simulator *simulator;
    struct system *system; /* the simulator's */
    struct direct direct;
    int engine;            /* in FOR_EACH_ENGINE */
    struct error messages; /* all that the device has reported */
};

/* `settings` is a bundled GPU's name and then any PATH=VALUE, separated by spaces. */
void load_test_hardware(struct hardware *hardware, const char *settings);

/* Makes a rig with such hardware, and opens its context. */
struct rig *rig_open(const char *settings, struct simulator_options options);

/* Makes a rig that has no context yet, so that a test can add hook clients to its system. */
struct rig *rig_assemble(const char *settings, struct simulator_options options);

/* Opens the context of a rig from `rig_assemble`. */
void rig_connect(struct rig *rig);

#define SMALL_GPU "h100 sm.count=3 l2.slices=2 l2.size=256KiB dram.channels=2 dram.size=1GiB"
#define FUNCTIONAL ((struct simulator_options){.threads = 2})
#define ONE_THREAD ((struct simulator_options){.threads = 1})
#define TIMED ((struct simulator_options){.is_timed = true})

/* Each engine in turn, on a small GPU. */
enum { ENGINE_ONE_THREAD, ENGINE_TWO_THREADS, ENGINE_TIMED, ENGINES };
struct rig *rig_for_engine(int index);
#define FOR_EACH_ENGINE(rig) for (struct rig *rig = rig_for_engine(0); rig; rig = rig_for_engine(rig->engine + 1))

struct buffer {
    uint64_t address;
    uint32_t *words;
};

struct buffer rig_buffer(struct rig *rig, size_t bytes);

/* A module with these declarations and a kernel k(out, in) with this body, which starts on line 2 of "test.ptx". The
 * body has the registers %p0-7, %h0-7, %r0-15, %f0-7 and %d0-7; the two pointers as %out and %in; its thread's number
 * in the grid's x as %i; and %mine, the address of out[%i] as words. */
const char *kernel_text(const char *declarations, const char *body);

struct shape {
    struct extent grid, block;
    uint32_t shared_bytes, stream;
    struct extent cluster;
};

#define SHAPE(ctas, threads) ((struct shape){{ctas, 1, 1}, {threads, 1, 1}})

enum status rig_compile(struct rig *rig, const char *ptx, uint32_t *kernel);
enum status rig_queue(struct rig *rig, uint32_t kernel, struct shape shape, uint64_t out, uint64_t in);
enum status rig_wait(struct rig *rig);
/* Compiles a kernel, queues it, and waits for it. */
enum status rig_run(struct rig *rig, const char *ptx, struct shape shape, uint64_t out, uint64_t in);
/* Runs a body with a fresh `out` of a word for each thread and 4 KiB more, which it returns. The run must succeed. */
uint32_t *rig_result(struct rig *rig, const char *declarations, const char *body, struct shape shape);

/* Sends a command that must succeed, and gives its reply's first value. */
uint64_t rig_call(struct rig *rig, struct command command);

/* Counted back from the latest launch, which is 0. */
const struct kernel_record *rig_record(struct rig *rig, size_t age);
uint64_t rig_cycles(struct rig *rig);

#define CHECK_OK(rig, status) CHECK_THAT((status) == STATUS_OK, "%s", (rig)->messages.message)
