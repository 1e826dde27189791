/* MOVED */
#include "device/engine/occupancy.h"
