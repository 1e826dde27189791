/* MOVED */
#include "exec/ops/memory/mbarrier.h"
