/* A launch may be refused by the runtime or the driver, before the device hears of it. --check must still know. */
#pragma once

#include "protocol/status.h"

/* Takes the outcome of a launch, tells the device if it is a failure, and returns it. The driver exports it. */
enum status heddle_note_launch(enum status status);
