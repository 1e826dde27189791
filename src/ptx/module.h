/* MOVED */
#include "ir/module.h"
