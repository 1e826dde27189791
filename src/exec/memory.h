/* MOVED */
#include "exec/memory/places.h"
