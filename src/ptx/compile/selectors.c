/* Takes the selectors off the operands of a video instruction. */
#include "ir/details.h"
#include "ptx/compile/binder.h"

/* The bits of the pieces that a selector's letter names: bytes or halves. 0 for any other letter. */
static uint8_t piece_bits(char letter)
{
    if (letter == 'b')
        return 8;
    return letter == 'h' ? 16 : 0;
}

/* How many pieces of its registers a video instruction works on at once, which the end of its name says. */
static unsigned pieces_at_once(struct text name)
{
    char last = name.start[name.length - 1];
    return last == '2' || last == '4' ? (unsigned)(last - '0') : 1;
}

/* Reads a suffix such as b3210. False if that operand of such an instruction cannot have it. */
static bool read_selector(struct text suffix, unsigned operand, unsigned at_once, struct video_selector *selector)
{
    selector->bits = piece_bits(suffix.start[0]);
    if (!selector->bits || suffix.length < 2 || suffix.length - 1 > at_once || operand == SELECT_C)
        return false;
    selector->count = (uint8_t)(suffix.length - 1);
    /* The inputs of such an instruction pick their pieces from a and b together. */
    bool picks_from_both = at_once > 1 && operand != SELECT_D;
    unsigned choices = (picks_from_both ? 64 : 32) / selector->bits;
    for (unsigned i = 0; i < selector->count; i++) {
        selector->pieces[i] = (uint8_t)(suffix.start[selector->count - i] - '0');
        if (selector->pieces[i] >= choices)
            return false;
    }
    if (at_once == 1)
        return true;
    return selector->bits * at_once == 32 && (!picks_from_both || selector->count == at_once);
}

const struct video_selector *bind_selectors(struct binder *binder, struct match *match)
{
    struct text name = binder->instruction->mnemonic.name;
    struct video_selector *selectors = ARENA_NEW(&binder->kernel->arena, struct video_selector, SELECTORS);
    for (unsigned i = 0; i < match->leaf_count; i++) {
        struct term *bare = arena_copy(binder->scratch, match->leaves[i].term, sizeof *bare);
        const struct variable *declared = find_register(binder, bare);
        match->leaves[i].term = bare;
        if (match->decoded.opcode == OP_video_multiply_add && i != SELECT_D) {
            selectors[i].minus = bare->minus;
            bare->minus = false;
        }
        if (!bare->suffix.length || !declared || declared->vector > 1)
            continue;
        bool is_allowed = read_selector(bare->suffix, i, pieces_at_once(name), &selectors[i]);
        if (!is_allowed)
            bind_fail(binder, bare->position, "%.*s takes no selector .%.*s here", TEXT_ARGUMENTS(name),
                      TEXT_ARGUMENTS(bare->suffix));
        bare->suffix.length = 0;
    }
    return selectors;
}
