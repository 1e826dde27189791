/* MOVED */
#include "exec/calls/call.h"
