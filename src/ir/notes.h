/* MOVED */
#include "ir/notes/notes.h"
