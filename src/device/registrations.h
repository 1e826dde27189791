/* MOVED */
#include "device/memory/registered/registrations.h"
