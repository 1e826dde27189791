/* MOVED */
#include "ir/analysis/reach.h"
