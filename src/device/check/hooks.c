/* The checker does not follow the order of streams yet. */
#include "device/check/hooks.h"

void checker_work_queued(const struct request *request) { (void)request; }
void checker_work_started(struct context *context, const struct stream *stream) { (void)context, (void)stream; }
void checker_work_ended(struct context *context, const struct stream *stream) { (void)context, (void)stream; }
void checker_node_follows(struct context *context, const struct stream *stream, uint32_t earlier) { (void)context, (void)stream, (void)earlier; }
void checker_wait_ended(struct context *context, const struct waiter *waiter) { (void)context, (void)waiter; }
void checker_stream_destroyed(struct context *context, uint32_t handle) { (void)context, (void)handle; }
void checker_event_destroyed(struct context *context, uint32_t handle) { (void)context, (void)handle; }
void checker_allocated_in_stream(struct request *request, uint64_t address) { (void)request, (void)address; }
void checker_transfer_refused(struct context *context, const struct copy_command *copy, bool has_source) { (void)context, (void)copy, (void)has_source; }
void checker_launch_failed(struct context *context, enum status status) { (void)context, (void)status; }
void report_refused_launch(struct context *context, const struct stream *stream, const char *kernel_name, const char *reason)
{
    (void)stream;
    device_report(context->device, "kernel %s cannot be launched: %s", kernel_name, reason);
}
