/* Lists of policies. A policy is a constant struct whose first member is its name in hardware files. It is defined in a
 * file of its own, and one line of a list both declares it and makes it a choice:
 *
 *     #define SCHEDULERS(X) \
 *         X(gto_scheduler)  \
 *         X(lrr_scheduler)
 *     POLICY_LIST(struct warp_scheduler, warp_schedulers, SCHEDULERS);
 */
#pragma once

#include <stddef.h>

#define POLICY_DECLARATOR(policy) policy,
#define POLICY_ADDRESS(policy) &(policy),

/* Defines `list` as an array of pointers to the policies that `ROWS` names, with a null pointer at its end. */
// NOLINTBEGIN(bugprone-macro-parentheses,readability-redundant-declaration): these are declarations
#define POLICY_LIST(type, list, ROWS)                        \
    extern const type ROWS(POLICY_DECLARATOR) *const list[]; \
    const type *const list[] = {ROWS(POLICY_ADDRESS) NULL}
// NOLINTEND(bugprone-macro-parentheses,readability-redundant-declaration)
