/* The attributes of pointers: cuPointerGetAttribute and its relatives. */
#pragma once

#include <stdbool.h>

/* Whether the program has set CU_POINTER_ATTRIBUTE_SYNC_MEMOPS on any memory. Blocking copies and fills then always
 * wait, even within device memory. */
bool blocking_calls_always_wait(void);
