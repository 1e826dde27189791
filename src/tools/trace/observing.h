/* The hook client that shows every launch to a run's observers, which are its traces and its plug-ins. */
#pragma once

#include "device/core/system.h"
#include "device/engine/observer.h"

/* Adds the client to a system, before any other that gives grids observers. The list of observers must outlive the
 * system. Returns false when out of memory. */
bool observing_attach(struct system *system, struct observer *observers);
