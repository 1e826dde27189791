/* A replica is the copy of one process's memory that the real GPU has, at the same addresses. listener.h makes and owns
 * the replicas, and keeps them in step with what the host does.
 *
 * Each page of device memory is up to date on one side, the host or the GPU. It moves only when the other side needs it
 * and it has changed. Pinned and managed pages are host-visible: the program writes them without telling Heddle. So the
 * host always has those, and they are compared before and after each kernel.
 *
 * A function that returns nothing may be given a null replica. */
#pragma once

#include "device/memory/memory.h"
#include "engines/native/driver/real_gpu.h"

/* replica.c: the addresses, and parts of pages */

/* Makes the replica of a process that is about to get its addresses, and reserves those on the GPU. Unless the layout
 * is fixed, it becomes one that the GPU can give. Null if there is none. */
struct replica *replica_create(struct real_gpu *gpu, const struct memory *memory, struct memory_layout *layout);

/* Frees a replica, with its memory and its addresses on the GPU. */
void replica_destroy(struct replica *replica);

/* Tells a replica that the page at an index has come into use, or gone out of it. */
void replica_note_page(struct replica *replica, uint64_t index);

/* Looks for host-visible addresses in data that is on its way to a kernel. Pinned memory stays off the GPU until one
 * has been seen. */
void replica_note_pointers(struct replica *replica, const uint8_t *data, uint64_t bytes);

/* Whether kernels may reach a replica's host-visible memory. */
bool replica_uses_host_visible(struct replica *replica);

/* Why no kernel can run on the GPU with the process's memory as it is; or null. */
const char *replica_why_unusable(struct replica *replica);

/* Whether the GPU has failed while only it had some of a replica's data. */
bool replica_has_lost_data(const struct replica *replica);

/* Brings some bytes up to date on the host, before a copy reads them. Their pages stay on their side. */
void replica_download(struct replica *replica, struct stretch bytes);

/* Brings some bytes up to date on the GPU, after a copy or a fill has written them on the host. */
void replica_upload(struct replica *replica, struct stretch bytes);

/* Moves the pages that hold some bytes to the host, before it reads or writes them in place. */
void replica_move_pages_to_host(struct replica *replica, struct stretch bytes);

/* Performs a copy or a fill on the GPU, if it is a simple one and all its pages are there. Returns whether it has. */
bool replica_perform_transfer(struct replica *replica, const struct copy_command *copy, bool is_fill);

/* migration.c: all the pages at once */

/* Moves all of a replica's pages to the host, before a kernel runs on the CPU. */
void replica_move_to_host(struct replica *replica);

/* Brings all of a replica's pages up to date on the GPU, before a kernel runs there. For a trial, the host's stay the
 * ones that count. On failure the GPU's `failure` says why. */
bool replica_move_to_gpu(struct replica *replica, bool is_trial);

/* Gives the host what a kernel on the GPU has written in host-visible pages. Call it after each kernel but a trial. */
void replica_merge_host_visible(struct replica *replica);

/* Is shown the GPU's contents of the page at an address. */
typedef void page_visitor(void *closure, uint64_t address, const uint8_t *on_gpu);

/* Visits each page that may differ between the two sides, after a trial and the same launch's run on the CPU. */
void replica_visit_differences(struct replica *replica, page_visitor *visit, void *closure);
