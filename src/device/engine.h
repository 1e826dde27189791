/* MOVED */
#include "device/engine/engine.h"
