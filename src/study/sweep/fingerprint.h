/* Fingerprints: short hashes of contents, as JSON strings, by which a sweep notices an edit or a rebuild. They guard
 * against accidents only. */
#pragma once

#include "study/sweep/sweep.h"

/* Returns the fingerprint of a string. */
json_t *fingerprint_of_text(const char *text);

/* Returns the fingerprint of a file's contents, or null unless it is a regular file that can be read. */
json_t *fingerprint_of_file(const char *path);

/* Returns the fingerprint of some hardware's parameters and of its plug-ins' code. */
json_t *fingerprint_of_hardware(const struct hardware *hardware);

/* Notes in a new sweep's plan the fingerprints of Heddle, of the programs, and of the files and environment variables
 * that their commands name. */
void fingerprint_files(struct sweep *sweep, const json_t *programs);

/* Checks those, and the files that points have used. Fails with the name of one that has changed. */
bool sweep_files_are_unchanged(struct sweep *sweep, struct error *error);
