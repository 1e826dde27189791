/* MOVED */
#include "exec/ops/memory/bulk.h"
