/* MOVED */
#include "device/memory/host/host_limits.h"
