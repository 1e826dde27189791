/* MOVED */
#include "exec/ops/matrix/warpgroup.h"
