/* What the TLM-2.0 module asks of the simulator: a whole GPU whose time its host keeps. src/attach/platform/hosted.c provides it.
 */
#pragma once

#include <heddle/device.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/clocked/clock.h"
#include "config/hardware.h"

/* No exception may leave these. */
struct host {
    void *self;
    /* These two may wait. Only `hosted_take_commands` and `hosted_deliver` call them. */
    bool (*transfer)(void *self, bool writes, uint64_t address, void *data, size_t bytes);
    uint64_t (*wait_until)(void *self, uint64_t ps);
    /* The data of external memory, in no time. */
    bool (*access)(void *self, bool writes, uint64_t address, void *data, size_t bytes);
    void (*report)(void *self, const char *message);
};

struct hosted_options {
    const char *gpu, *mode; /* null for the default */
    const char *const *settings;
    size_t setting_count;
    unsigned threads;
};

enum { HOSTED_LOCATE = 0x100 };

struct hosted;

struct hosted *hosted_create(const struct hosted_options *options, struct host host, struct error *error);
void hosted_destroy(struct hosted *gpu);
const struct hardware *hosted_hardware(const struct hosted *gpu);

/* Time. No call may give an earlier one than the last did. */

struct clock_domain *hosted_domains(struct hosted *gpu, size_t *count);
/* Ends the cycle of each domain that is in one. Returns whether the device must now have a step. */
bool hosted_end_cycles(struct hosted *gpu);
/* Between cycles: starts and ends work, and returns when to do so next if nothing else happens, or NEVER. */
uint64_t hosted_step(struct hosted *gpu, uint64_t now_ps);

/* An L2 miss or a write-back, to external memory. Each needs an answer, between cycles. */
struct hosted_burst {
    void *token;
    uint64_t address;
    uint32_t bytes;
    bool is_write;
};

bool hosted_take_burst(struct hosted *gpu, struct hosted_burst *burst);
void hosted_answer(void *token, uint64_t now_ps);

/* The rings. `driver` is the registers as they were at the doorbell. The first two may each be under way in a thread of
 * its own while time goes on, but the reset must wait for both. */

/* Returns whether there is more to take. */
bool hosted_take_commands(struct hosted *gpu, const struct heddle_registers *driver);
/* Returns the registers as the device would have them. */
struct heddle_registers hosted_deliver(struct hosted *gpu, const struct heddle_registers *driver);
void hosted_stop_kernels(struct hosted *gpu);
/* Returns whether it is complete. If not, kernels have yet to leave and give their memory back; call it after a step.
 */
bool hosted_reset(struct hosted *gpu);

/* Results. `kernel` is SIZE_MAX for the total. */

bool hosted_statistic(struct hosted *gpu, size_t kernel, const char *name, double *value, struct error *error);
bool hosted_write_results(struct hosted *gpu, const char *folder, struct error *error);

#ifdef __cplusplus
}
#endif
