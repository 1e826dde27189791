/* One digest of a page, on the host and on the card, by which to tell that a page need not move. */
#pragma once

#include "engines/native/card.h"

/* That of zeros is 0. */
uint64_t digest_on_host(const uint8_t *page);

enum { MOST_DIGESTS = CARD_SCRATCH_BYTES / (2 * sizeof(uint64_t)) };

/* Replaces each page's address with its digest. */
bool digest_on_card(struct card *card, uint64_t *pages, size_t count);
