/* Compiled chunks on disk, which later runs find by name. Several runs may share the folder at once. The cache is only
 * a help, so nothing here fails: an entry that is missing, damaged or another user's is simply not found. */
#pragma once

#include <stddef.h>

/* Gives a copy of the object file that was kept under a name, which the caller frees; or null. */
char *cache_find(const char *folder, const char *name, size_t *bytes);

/* Keeps an object file under a name, and now and then deletes the entries that have been unused for longest. */
void cache_keep(const char *folder, const char *name, const char *object, size_t bytes);
