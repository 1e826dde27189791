/* MOVED */
#include "config/rules.h"
