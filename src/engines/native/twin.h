/* A context's memory as it is on the card, at the same addresses. Each page of device memory is current on one side,
 * and moves only when the other needs it and it has changed. The program writes pinned and managed pages unseen, so the
 * host always has those, and they are compared before and after each kernel.
 *
 * A null twin may be given to the functions that return nothing. */
#pragma once

#include "device/memory/memory.h"
#include "engines/native/card.h"

/* Gives each process that opens the GPU a twin, and keeps that in step with its memory. The card must outlive them. */
void twins_attach(struct card *card, struct physical_memory *physical);

/* A process's twin. Null if the card is, or if the card could not give the process's addresses. */
struct twin *twin_of(const struct card *card, struct memory *memory);

/* Reserves addresses on the card. Unless the layout is fixed, it becomes the one that the card can give. Null if there
 * is none. */
struct twin *twin_create(struct card *card, const struct memory *memory, struct memory_layout *layout);
void twin_destroy(struct twin *twin);

/* For a page that has come into use, or gone out of it. */
void twin_note_page(struct twin *twin, uint64_t page);
/* For data on its way to a kernel. Pinned memory stays off the card until its address has been seen in some. */
void twin_note_pointers(struct twin *twin, const uint8_t *data, uint64_t bytes);

/* Before the host reads some bytes, after it has written them, and before it may do either. */
void twin_fetch(struct twin *twin, uint64_t address, uint64_t bytes);
void twin_store(struct twin *twin, uint64_t address, uint64_t bytes);
void twin_yield(struct twin *twin, uint64_t address, uint64_t bytes);
/* Performs a copy or a fill on the card, if all that it concerns is current there. */
bool twin_transfer(struct twin *twin, const struct copy_command *copy, bool fills);

/* Before a kernel runs on the CPU. */
void twin_to_host(struct twin *twin);
/* Before one runs on the card, and after. With `is_trial`, the host's pages stay the current ones, and the second is
 * not called. */
bool twin_to_card(struct twin *twin, bool is_trial);
void twin_merge_shown_pages(struct twin *twin);

/* After a trial: shows the card's side of each page that may differ from the host's. */
typedef void page_viewer(void *listener, uint64_t address, const uint8_t *on_card);
void twin_show_differences(struct twin *twin, page_viewer *view, void *listener);

/* Why no kernel can run on the card with the memory as it is; or null. */
const char *twin_obstacle(struct twin *twin);

/* Whether the card has failed while only it had some of the data. */
bool twin_has_lost_data(const struct twin *twin);
/* Whether a kernel may reach memory that the program sees. */
bool twin_shows_host_memory(struct twin *twin);
