#include "ptx/parse/options.h"

#include <ctype.h>

/* An option's value follows a space or "=", and a cubin's note has NULs between its strings. */
static bool is_separator(char letter)
{
    return letter == ' ' || letter == '=' || letter == '\0';
}

/* Takes the next word off a command line. It is empty at the end. */
static struct text take_word(struct text *rest)
{
    while (rest->length && is_separator(rest->start[0]))
        *rest = text_after(*rest, 1);
    struct text word = {rest->start, 0};
    while (word.length < rest->length && !is_separator(word.start[word.length]))
        word.length++;
    *rest = text_after(*rest, word.length);
    return word;
}

/* ptxas takes either name of an option after one dash or two. */
static bool is_option(struct text word, const char *short_name, const char *long_name)
{
    if (word.length < 2 || word.start[0] != '-')
        return false;
    struct text name = text_after(word, word.start[1] == '-' ? 2 : 1);
    return text_is(name, short_name) || text_is(name, long_name);
}

/* Whether a word is -O with its value, as "-O3" is. */
static bool is_joined_level(struct text word)
{
    return word.length == 3 && word.start[0] == '-' && word.start[1] == 'O' && isdigit((unsigned char)word.start[2]);
}

/* The number that a value starts with, or 0 if it is a word such as "archmax". */
static uint32_t number_in(struct text value)
{
    enum { MOST_DIGITS = 6 };
    uint32_t number = 0;
    for (size_t i = 0; i < MIN(value.length, MOST_DIGITS) && isdigit((unsigned char)value.start[i]); i++)
        number = 10 * number + (uint32_t)(value.start[i] - '0');
    return number;
}

/* The threads of a block that is written as "x,y,z". */
static uint32_t threads_in(struct text value)
{
    uint64_t threads = 1;
    while (value.length) {
        threads *= number_in(text_split(&value, ','));
        threads = MIN(threads, UINT32_MAX);
    }
    return (uint32_t)threads;
}

static enum load_cache load_cache_named(struct text value)
{
    return text_is(value, "cg") || text_is(value, "cv") ? LOAD_CACHE_L2_ONLY : LOAD_CACHE_L1;
}

/* `value` is the next word, which matters only to an option that takes one. */
static void apply_option(struct ptxas_options *options, struct text word, struct text value)
{
    if (is_joined_level(word))
        options->is_level_zero = text_is(word, "-O0");
    else if (is_option(word, "O", "opt-level"))
        options->is_level_zero = text_is(value, "0");
    else if (is_option(word, "Ofc", "Ofast-compile"))
        options->compiles_fastest = text_is(value, "max");
    else if (is_option(word, "g", "device-debug"))
        options->has_debug_info = true;
    else if (is_option(word, "fmad", "fmad"))
        options->forbids_fusion = text_is(value, "false") || text_is(value, "0");
    else if (is_option(word, "dlcm", "def-load-cache"))
        options->default_load_cache = load_cache_named(value);
    else if (is_option(word, "flcm", "force-load-cache"))
        options->forced_load_cache = load_cache_named(value);
    else if (is_option(word, "maxrregcount", "maxrregcount"))
        options->max_registers = number_in(value);
    else if (is_option(word, "maxntid", "maxntid") && value.length)
        options->max_threads = threads_in(value);
    else if (is_option(word, "minnctapersm", "minnctapersm"))
        options->min_ctas = number_in(value);
}

void ptxas_options_read(struct ptxas_options *options, struct text command_line)
{
    for (struct text word = take_word(&command_line); word.length;) {
        struct text next = take_word(&command_line);
        apply_option(options, word, next);
        word = next;
    }
    options->skips_optimisation = options->is_level_zero || options->compiles_fastest || options->has_debug_info;
}
