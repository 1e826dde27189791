/* MOVED */
#include "device/memory/memory.h"
