/* Saves and restores a guest's machine, by way of QEMU's migration. */
#pragma once

#include "attach/qemu/machine/qemu.h"

/* Saves a paused guest; or loads one, before it is started. */
void qemu_archive(struct qemu *qemu, struct archive *archive);

/* Gives a QEMU that has just started the state that `qemu_archive` has loaded. The guest is then paused. */
bool qemu_restore(const struct qemu *qemu, struct error *error);
