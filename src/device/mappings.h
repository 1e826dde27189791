/* MOVED */
#include "device/memory/mappings.h"
