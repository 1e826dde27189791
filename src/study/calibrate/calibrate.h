/* Makes a description of hardware that behaves like the host's real GPU, for `heddle calibrate`. The driver gives the
 * sizes and the clocks. Probes then measure latencies on the real GPU, and parameters are moved until the model gives
 * the same figures. docs/guides/native.md has the method. */
#pragma once

#include "study/calibrate/probes.h"

/* One calibration. The caller owns the GPU and the hardware, and calls the functions below in their order. From
 * measure_real_gpu on, the hardware must pass its checks, and it goes on doing so. */
struct calibration {
    struct real_gpu *real_gpu;
    struct hardware *hardware;
    double on_real_gpu[PROBE_COUNT], on_model[PROBE_COUNT]; /* each probe's figure */
};

/* Sets the hardware's sizes, counts and clocks to what the driver says of the real GPU. */
bool take_properties(struct real_gpu *real_gpu, struct hardware *hardware, struct error *error);

/* Runs every probe on the real GPU, and keeps its figures. */
bool measure_real_gpu(struct calibration *calibration, struct error *error);

/* Decides from those figures whether the L2 is in partitions. */
void infer_partitions(struct calibration *calibration);

/* Moves a probe's parameter, if it has one, until the model agrees with the real GPU. Keeps the model's figure. */
bool fit_probe(struct calibration *calibration, size_t index, struct error *error);
