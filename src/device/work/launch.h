/* The life of a kernel launch: it is queued, gets an engine and a grid, ends, and is concluded once its children are
 * over too. The scheduler drives it, and hook clients (device/core/hooks.h) hear of each step. */
#pragma once

#include "device/modules/kernels.h"
#include "device/queues/stream.h"

/* Handles cudaLaunchKernel and its like: checks the launch, gives it a record, and queues it. */
command_handler handle_launch;

/* Handles cudaOccupancyMaxActiveBlocksPerMultiprocessor and its like. */
command_handler handle_occupancy;

/* What each CTA of a launch takes of an SM. It is all zeros if the kernel cannot have that shape. */
struct footprint launch_footprint(const struct device *device, const struct loaded_kernel *kernel,
                                  const struct launch_command *shape);

/* Gives a launch whose turn has come its grid, unless it must wait for the GPU or the context fails. The scheduler
 * calls it again for as long as it has none. */
void launch_start(struct kernel_launch *launch);

/* Shows a launch's grid to the hook clients, if it is paused or is due for review. It is not left paused. */
void launch_review(struct kernel_launch *launch);

/* Ends and frees a launch's grid, which is done. A fault in it fails the context. */
void launch_end_grid(struct kernel_launch *launch);

/* Makes a launch last until `ps`, though its grid is done. A hook client calls it from `grid_ended`. */
void launch_delay_end(struct kernel_launch *launch, uint64_t ps);

/* Completes the record of a launch that is over, and whose children are. */
void launch_conclude(struct kernel_launch *launch);

/* Frees a launch's grid, if it has one, once no engine holds that. */
void launch_destroy_grid(struct kernel_launch *launch);

/* The launch that the executor's description belongs to. */
struct kernel_launch *launch_of(const struct launch *running);

/* The error that a program gets for a kind of fault. */
enum status fault_status(enum fault_kind kind);
