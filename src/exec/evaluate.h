/* MOVED */
#include "exec/ops/evaluate.h"
