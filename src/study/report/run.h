/* Reads one results folder. Only stats.json and config.xml must be there, since earlier releases wrote no more. */
#pragma once

#include "study/report/gather.h"

/* Adds to the object `run` the keys that page/data.js describes, from a results folder. */
bool gather_run(struct gathering *gathering, const char *folder, json_t *run, struct error *error);
