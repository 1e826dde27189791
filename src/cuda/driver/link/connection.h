/* A process's one connection to the device. It is made on first use, and any thread may use it. */
#pragma once

#include "protocol/command.h"

/* Connects if need be. Gives the context's error once a kernel has failed. */
enum status connection_open(void);

/* The calling thread runs host functions, which the device waits for, so it must never wait for the device. */
void connection_note_host_function_thread(void);
bool connection_is_host_function_thread(void);

bool connection_is_open(void);

/* The context's error, without connecting. */
enum status connection_status(void);

/* Leaves the context; the next call gets a new one. */
void connection_close(void);

/* For a process that has asked for the run to stop. */
_Noreturn void connection_await_end(int exit_status);

/* Changes whenever the context does, so that what was cached from an earlier one can be told. Never 0. */
uint32_t connection_generation(void);

/* Both need an open connection. */
const struct device_description *connection_device(void);
enum address_class { ADDRESS_PAGEABLE, ADDRESS_DEVICE, ADDRESS_HOST_VISIBLE };
enum address_class connection_classify(const void *pointer);

/* Sends a command and waits for its reply. `reply` may be null. */
enum status device_call(struct command command, const void *payload, struct reply *reply);

/* The same, for a reply with a payload, which the caller frees. That of a failure says why. */
enum status device_fetch(struct command command, const void *payload, struct reply *reply, void **reply_payload);

/* The same on an open connection, for the few commands that still work after a kernel has failed. */
enum status device_call_regardless(struct command command, struct reply *reply);

/* Sends a command that needs no reply. */
enum status device_post(struct command command, const void *payload);
