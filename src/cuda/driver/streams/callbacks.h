/* Host callbacks: functions that run on the host when a stream reaches them. One thread of the driver runs them all, in
 * the order in which the device reaches them. */
#pragma once

#include "cuda/driver_api.h"

/* Makes the command that calls a host function. The caller sets its stream, and calls callbacks_start first. */
struct command host_callback_command(struct host_request request);

/* Starts the thread that runs callbacks, unless it is running. */
enum status callbacks_start(void);

/* Whether that thread is running, so that a callback may be pending. */
bool callbacks_have_started(void);

/* Ends that thread, once no callback is pending. */
void callbacks_finish(void);
