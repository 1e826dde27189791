/* Hardware that stands for the host's GPU. docs/native.md has the method. */
#pragma once

#include "study/calibrate/probes.h"

struct calibration {
    struct card *card;
    struct hardware *hardware;
    double on_card[PROBE_COUNT], on_model[PROBE_COUNT];
};

/* properties.c: gives the hardware what the driver says of the card. */
bool take_properties(struct card *card, struct hardware *hardware, struct error *error);

/* fit.c: these three go in this order. The hardware must have passed its checks, and still does. */
bool measure_card(struct calibration *calibration, struct error *error);
void infer_partitions(struct calibration *calibration);
/* Also gives the model's figure. */
bool fit_probe(struct calibration *calibration, size_t index, struct error *error);
