/* Takes the selectors off the operands of a video instruction. */
#include "ir/details.h"
#include "ptx/compile/compiler.h"

/* `lanes` is how many pieces the instruction works on at once. */
static bool read_selector(struct text suffix, unsigned operand, unsigned lanes, struct video_selector *selector)
{
    selector->bits = suffix.start[0] == 'b' ? 8 : suffix.start[0] == 'h' ? 16 : 0;
    if (!selector->bits || suffix.length < 2 || suffix.length - 1 > lanes || operand == SELECT_C)
        return false;
    selector->count = (uint8_t)(suffix.length - 1);
    bool picks_from_both = lanes > 1 && operand != SELECT_D;
    for (unsigned i = 0; i < selector->count; i++) {
        selector->pieces[i] = (uint8_t)(suffix.start[selector->count - i] - '0');
        if (selector->pieces[i] >= (picks_from_both ? 64 : 32) / selector->bits)
            return false;
    }
    return lanes == 1 || (selector->bits * lanes == 32 && (!picks_from_both || selector->count == lanes));
}

const struct video_selector *bind_selectors(struct draft *draft, struct match *match)
{
    struct text name = draft->instruction->mnemonic.name;
    char last = name.start[name.length - 1];
    unsigned lanes = last == '2' ? 2 : last == '4' ? 4 : 1;
    struct video_selector *selectors = ARENA_NEW(&draft->compiler->kernel->arena, struct video_selector, SELECTORS);
    for (unsigned i = 0; i < match->leaf_count; i++) {
        struct term *bare = arena_copy(&draft->compiler->scratch, match->leaves[i].term, sizeof *bare);
        const struct variable *declared = find_register(draft, bare);
        match->leaves[i].term = bare;
        if (text_is(name, "vmad") && i != SELECT_D) {
            selectors[i].minus = bare->minus;
            bare->minus = false;
        }
        if (!bare->suffix.length || !declared || declared->vector > 1)
            continue;
        if (!read_selector(bare->suffix, i, lanes, &selectors[i]))
            draft_fail(draft, bare->position, "%.*s takes no selector .%.*s here", TEXT_ARGUMENTS(name),
                       TEXT_ARGUMENTS(bare->suffix));
        bare->suffix.length = 0;
    }
    return selectors;
}
