/* The contexts that a driver has open, and the system memory that each can reach. */
#pragma once

#include "attach/bus/state.h"

/* The open context that the driver knows by a number, or null. */
struct bus_context *bus_context_find(struct bus_device *device, uint32_t number);

/* The driver's number for a context. */
uint32_t bus_context_number(const struct bus_context *entry);

/* Opens a context in the free entry `index` of a device's `contexts`. Null on failure. */
struct bus_context *bus_context_open(struct bus_device *device, size_t index, struct error *error);

/* Lets a context reach the memory that its program registers, if the bus allows that. Call it once the context's
 * address space is in place. Returns false when out of memory. */
bool bus_context_connect_memory(struct bus_context *entry);

/* Moves a page of a context's address space into system memory. With `keeps_contents` its data goes along; otherwise it
 * has what system memory holds. */
enum status bus_context_share_page(struct bus_context *entry, struct shared_page page, bool keeps_contents);

/* Abandons a context's work, and frees its entry. */
void bus_context_close(struct bus_context *entry);
