/* A kernel as the card has it. */
#pragma once

#include "device/modules/kernels.h"
#include "engines/native/native.h"

struct card_program {
    struct card *card;
    char *obstacle;                                                  /* why it can never run there, or null */
    enum spin { SPIN_NONE, SPIN_FOR_KERNELS, SPIN_FOR_ANYONE } spin; /* whose writes a loop of its may wait for */
    bool reads_sm_numbers, reads_clock;
    bool counts_instructions;
    bool was_reported; /* to differ */

    void *module, *function;
    uint32_t shared_limit;
};

/* Loads it at the first call. Null when either side is out of memory. */
struct card_program *card_program_of(const struct offload *offload, struct loaded_kernel *kernel);
void card_program_destroy(struct card_program *program);

/* Starts it between the card's two events. */
bool card_program_launch(struct card_program *program, const struct kernel_launch *launch);
