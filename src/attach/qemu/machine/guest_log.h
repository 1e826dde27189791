/* guest.log, beside the results: what the guest's kernel and QEMU say. */
#pragma once

#include "base/error.h"

#define GUEST_LOG "guest.log"

/* Fails if the results folder has a file of the user's by that name. */
bool guest_log_may_replace(const char *out, struct error *error);

/* Starts the log afresh, and gives a descriptor that appends to it; or -1. */
int guest_log_open(const char *out, struct error *error);

/* Adds the log's reason for a failure to its message. */
void guest_log_explain(const char *out, struct error *error);
