#include "ptx/lower/steps.h"

#include "base/invariant.h"

void op_decode_as(const struct draft *draft, struct op *op, const char *mnemonic)
{
    struct text rest = text_of(mnemonic);
    struct text words[MAX_OPCODE_WORDS];
    struct mnemonic split = {.name = text_split(&rest, '.'), .words = words};
    while (rest.length)
        words[split.word_count++] = text_split(&rest, '.');
    const struct form *form = form_next_match(&(struct form_cursor){0}, &split);
    INVARIANT(form);
    op->mnemonic = mnemonic;
    form_decode(form, &split, draft->builder->kernel->simd, op);
}

struct op op_beside(const struct op *other)
{
    return (struct op){.code_file = other->code_file,
                       .code_line = other->code_line,
                       .source = other->source,
                       .is_for_debugging = other->is_for_debugging};
}

void recast(struct draft *draft, struct op *op, const char *mnemonic, size_t out_count, const struct operand *out,
            size_t in_count, const struct operand *in)
{
    struct op other = op_beside(op);
    other.counted = op->counted;
    other.is_folded = op->is_folded;
    draft_give_operands(draft, &other, out_count, out, in_count, in);
    op_decode_as(draft, &other, mnemonic);
    *op = other;
}

uint64_t evaluate_once(const struct op *op, const uint64_t *inputs)
{
    uint64_t result = 0;
    op_evaluate(op, 1, inputs, &result);
    return result;
}
