/* A process's connection to the device. It is opened on first use, and any thread may use it. The device sees it as one
 * context, which all the process's CUDA contexts share. The rest of the driver reaches the device only through these
 * functions, and they all find their connection through current_connection, in connection.c. */
#pragma once

#include "protocol/command.h"

/* Connects, unless that has been done. Once a kernel has failed, returns its error. */
enum status connection_open(void);

/* Whether the process is connected. */
bool connection_is_open(void);

/* Returns the error of a kernel that has failed, without connecting or asking the device. */
enum status connection_status(void);

/* Disconnects, which frees all that the process has on the device and clears its error. The next call connects anew. */
void connection_close(void);

/* Waits for the run to end and then exits, in a process that has asked for the run to stop. */
_Noreturn void connection_await_end(int exit_status);

/* A number that changes at each disconnection, and is never 0. A cache keeps it, to know when its handles are stale. */
uint32_t connection_generation(void);

/* The description of the GPU. The connection must have been opened. */
const struct device_description *connection_device(void);

/* What kind of memory an address is in. Pageable memory is the program's own, and host-visible is pinned or managed. */
enum address_class { ADDRESS_PAGEABLE, ADDRESS_DEVICE, ADDRESS_HOST_VISIBLE };

/* Classifies a pointer by its address alone, without asking the device. The connection must have been opened. */
enum address_class connection_classify(const void *pointer);

/* Marks the calling thread as the one that runs host callbacks. The device waits for those, so this thread must never
 * wait for the device. */
void connection_mark_callback_thread(void);

/* Whether the calling thread is the one that runs host callbacks. */
bool connection_is_callback_thread(void);

/* Unmaps the shared pages of an allocation that is about to be freed. */
void connection_unmap(const void *start, size_t bytes);

/* Gives the device a way into the process's own memory, before any is registered. */
enum status connection_lend_memory(void);

/* Keeps the pages of a new registration where the device can reach them. */
enum status connection_pin(const void *start, size_t bytes, bool writes);

/* Lets go of the pages of the registration that starts here. */
void connection_unpin(const void *start);

/* Sends a command, waits for its reply, and returns the reply's status. `reply` may be null. */
enum status device_call(struct command command, const void *payload, struct reply *reply);

/* Like device_call, but also gives the reply's payload, which the caller frees. A failure's payload says why. */
enum status device_fetch(struct command command, const void *payload, struct reply *reply, void **reply_payload);

/* Like device_call, for the few commands that work even after a kernel has failed. The connection must be open. */
enum status device_call_after_failure(struct command command, struct reply *reply);

/* Sends a command without waiting for a reply. If it fails, that becomes the connection's error. */
enum status device_post(struct command command, const void *payload);
