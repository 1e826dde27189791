/* MOVED */
#include "ir/float_format.h"
