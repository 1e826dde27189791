/* The handlers of the commands that allocate, map, register and ask about memory. device/memory/ does the work. */
#pragma once

#include "device/core/request.h"

/* Handles cudaMemGetInfo. */
command_handler handle_memory_info;

/* Handles cudaMalloc, and every other kind of allocation. */
command_handler handle_allocate;

/* Handles a free that takes effect at once. */
command_handler handle_free;

/* Handles cudaFreeAsync, by queueing the free. */
command_handler handle_free_in_stream;

/* Handles giving an allocation its pages or taking them away, as pools and graphs do. */
command_handler handle_set_backed;

/* Handles moving an unused context's addresses, for a program that cannot have the usual ones. */
command_handler handle_relocate;

/* Handles the search for the allocation that holds an address, as cudaPointerGetAttributes makes. */
command_handler handle_find_memory;

/* Handles the query for an allocation's serial number, which is CUDA's buffer ID. */
command_handler handle_find_serial;

/* Handles a write that takes effect at once, outside all streams. */
command_handler handle_write;

/* Handles cuMemMap and cuMemUnmap, by moving pages between backing memory and reserved addresses. */
command_handler handle_move_pages;

/* Handles a cuMemMap of pages that are mapped elsewhere already. */
command_handler handle_alias_pages;

/* Handles a cuMemUnmap of pages that stay mapped elsewhere. */
command_handler handle_drop_alias;

/* Handles cuMemSetAccess, which can make pages read-only. */
command_handler handle_protect;

/* Handles cudaHostRegister. */
command_handler handle_register;

/* Handles cudaHostUnregister. */
command_handler handle_unregister;

/* Adds to a reply that gives an address the bounds of its allocation, which the program may have to map. */
void reply_with_bounds(struct request *request);
