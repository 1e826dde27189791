/* The files that `m5 writefile` puts in a results folder. They hold the program's own data, so their content cannot
 * show that Heddle wrote them. A hidden folder beside them notes the size and the time with which each was left. */
#pragma once

#include "protocol/file_pieces.h"

/* Receives a piece of such a file, whose name has no slash, into the receiver's root. It refuses to touch a file that
 * it did not write, or that has been changed since. */
bool written_file_receive(struct piece_receiver *receiver, const uint8_t *payload, size_t bytes, struct error *error);

/* Appends to `names`, with commas between, the files of this kind in a folder that were last written before `time`. */
void written_files_list_older(const char *folder, struct timespec time, struct error *names);
