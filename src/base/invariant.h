/* Invariants: what must hold unless Heddle itself, or a changed model, has a bug. A build that was configured with
 * --enable-invariants checks them, and stops at the first that fails, where a debugger can look. Other builds pay
 * nothing. A user's mistake is never an invariant: it gets an error (base/error.h). */
#pragma once

#ifdef HEDDLE_INVARIANTS

#include <stdio.h>
#include <stdlib.h>

/* Says which invariant has failed, and aborts. */
__attribute__((noreturn, cold)) static inline void invariant_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "heddle: %s:%d: the invariant \"%s\" does not hold\n", file, line, condition);
    abort();
}

#define INVARIANT(condition) ((condition) ? (void)0 : invariant_fail(__FILE__, __LINE__, #condition))

#else

/* The condition is still compiled, so that it cannot go stale, but is never evaluated. */
#define INVARIANT(condition) ((void)(0 && (condition)))

#endif
