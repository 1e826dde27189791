/* MOVED */
#include "ptx/compile/compile.h"
