/* The limits of cuCtxSetLimit. The device has one set for the process, so it gets values that serve every context. */
#pragma once

struct context;

/* Sends the device the limits that the remaining contexts need, after one has ended. Needs the driver's lock. */
void limits_forget_context(const struct context *ended);
