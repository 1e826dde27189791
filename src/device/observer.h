/* MOVED */
#include "device/engine/observer.h"
