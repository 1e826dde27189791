/* MOVED */
#include "exec/ops/lanes/lanes.h"
