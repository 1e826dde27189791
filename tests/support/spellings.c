#include "support/spellings.h"

#include <stdio.h>

struct speller {
    const struct form *form;
    spelling_visitor *visit;
    void *subject;
    struct text words[MAX_OPCODE_WORDS];
};

static bool is_hint(struct text choices)
{
    static const char *const starts[] = {"weak",   "ca|",    "wb|",       "relaxed", "mmio",
                                         "$scope", "$evict", "$prefetch", "L2::"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(choices.start, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void finish(struct speller *speller, size_t count)
{
    struct mnemonic opcode = {form_name(speller->form), speller->words, count};
    struct error text = {""};
    struct op op = {0};
    opcode_append(&opcode, &text);
    form_decode(speller->form, &opcode, SIMD_PORTABLE, &op);
    speller->visit(speller->subject, speller->form, text.message, &op);
}

static void spell(struct speller *speller, const char *rest, size_t count);

static void choose(struct speller *speller, struct text choices, const char *rest, size_t count)
{
    while (choices.length) {
        struct text word = text_split(&choices, '|');
        const char *width = memchr(word.start, '#', word.length);
        char shape[32];
        if (width)
            word = (struct text){shape, (size_t)snprintf(shape, sizeof shape, "m64n16%.*s",
                                                         (int)(word.start + word.length - width - 1), width + 1)};
        speller->words[count] = word;
        if (word.start[0] == '$')
            choose(speller, form_group(word), rest, count);
        else
            spell(speller, rest, count + 1);
    }
}

static void spell(struct speller *speller, const char *rest, size_t count)
{
    if (!*rest || *rest == ' ') {
        finish(speller, count);
        return;
    }
    bool is_optional = *rest == '{';
    struct text choices = {rest + is_optional + 1, strcspn(rest + is_optional + 1, ".{} ")};
    rest = choices.start + choices.length + is_optional;
    if (is_optional && !(text_is(choices, "aligned") && text_is(form_name(speller->form), "wmma")))
        spell(speller, rest, count);
    if (!is_optional || !is_hint(choices))
        choose(speller, choices, rest, count);
}

void for_each_spelling(const struct form *form, spelling_visitor *visit, void *subject)
{
    spell(&(struct speller){form, visit, subject}, form->syntax + form_name(form).length, 0);
}
