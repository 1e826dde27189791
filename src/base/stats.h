/* MOVED */
#include "results/statistics.h"
