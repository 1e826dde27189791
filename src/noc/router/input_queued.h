/* MOVED */
#include "noc/router/input_queued/input_queued.h"
