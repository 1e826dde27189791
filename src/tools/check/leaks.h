/* Memory that a program leaves allocated when it ends. */
#pragma once

#include "tools/check/common/process.h"

/* Warns of what a process has not freed, once its program has ended well. */
void report_leaks(const struct checked_process *process);
