/* Takes the files that the guest sends back to the shared folder, and places each so that neither side's version is
 * lost. */
#pragma once

#include "attach/qemu/share/share.h"

/* What has become of a piece of a file. */
enum share_outcome {
    SHARE_TAKEN,
    SHARE_SET_ASIDE, /* taken, under a new name; the message tells the user */
    SHARE_NEEDLESS,  /* the guest need not send the rest of this file */
    SHARE_FAILED,    /* the message says why */
};

/* Takes a piece from the guest. With `only_if_missing` it is of a file that the guest has sent before, and offers again
 * in case this is another folder. */
enum share_outcome share_write(struct share *share, const uint8_t *payload, size_t bytes, bool only_if_missing,
                               struct error *message);
