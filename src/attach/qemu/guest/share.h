/* The guest's end of the shared folder, which is a copy in its own memory so that a checkpoint holds it. */
#pragma once

#include <stdbool.h>

/* Copies the host's folder in, over what is there. */
bool share_fetch(int device);

/* Sends what has changed since it was fetched or last sent. A quick look goes by sizes and times, and leaves out large
 * files. A thorough one reads everything, and also offers what was sent before, in case this is another host folder. */
void share_send(int device, bool is_thorough);
