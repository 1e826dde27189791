/* MOVED */
#include "device/memory/touched.h"
