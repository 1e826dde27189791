/* Object code on disk, by name. The cache only saves time, so nothing here fails: an entry that is missing, damaged or
 * another user's is not found. Entries appear whole, and the least recently used go when there are too many. */
#pragma once

#include <stddef.h>

/* The caller frees it. Null if there is none. */
char *cache_find(const char *folder, const char *name, size_t *bytes);
void cache_keep(const char *folder, const char *name, const char *object, size_t bytes);
