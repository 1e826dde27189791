/* Lets --check hear of the launches that the runtime or the driver refuses before they reach the device. */
#pragma once

#include "protocol/status.h"

/* Takes the outcome of a launch, tells the device if it is a failure, and returns it. The driver exports it. */
enum status heddle_note_launch(enum status status);
