/* MOVED */
#include "noc/network.h"
