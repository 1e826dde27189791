/* The commands that allocate, map, register and ask about memory. command.h says what each takes and gives. */
#pragma once

#include "device/internal.h"

command_handler count_free_memory, allocate_memory, release_memory, queue_release, set_backed, relocate_memory;
command_handler find_memory, find_serial, write_at_once;
command_handler move_pages, alias_pages, drop_alias, protect_pages;
command_handler register_memory, unregister_memory;

/* For a reply that gives an address: adds the bounds of its allocation, which the client may have to map. */
void reply_with_bounds(struct request *request);
