/* Kernels on the host's own GPU, as the rest of the device sees them. docs/guides/native.md has the behaviour. */
#pragma once

#include "device/internal.h"

/* offload.c. The first says whether the stream's first work, a launch, should go to the card. The second starts it
 * there, once the engine has drained; its grid then goes to the native engine. Where either gives false, the launch is
 * the CPU's, and its record says why if the user would ask. */
bool offload_is_wanted(struct context *context, const struct stream *stream);
bool offload_start(struct context *context, const struct stream *stream);
/* Fails the context if it has lost data with the card. */
void offload_check_data(struct context *context);

/* engine.c. Null when out of memory. */
struct engine *native_engine_create(struct device *device);

/* verify.c. A verified launch runs on the card, and then on the CPU; nothing else runs meanwhile. */
bool verification_begin(struct context *context, const struct work *work);
void verification_end(struct context *context, const struct work *work);
