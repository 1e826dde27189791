/* TEMPORARY: until the SM calls memory_listener.before_physical_access. */
#pragma once

#include "base/util.h"

struct mirror;
void mirror_touch(struct mirror *mirror, uint64_t physical, uint64_t bytes, bool may_write);
