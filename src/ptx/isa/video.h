/* MOVED */
#include "ir/details.h"
