/* MOVED */
#include "base/formats/archive.h"
