#include "ptx/isa/shape.h"

#include <ctype.h>

enum { MAX_COLUMNS = 256, COLUMN_STEP = 8 };

/* Takes a letter and the number after it off the text. Zero if they are not there. */
static uint16_t take_field(struct text *text, char letter)
{
    enum { MAX_DIGITS = 3 };
    if (!text->length || text->start[0] != letter)
        return 0;
    size_t length = 1;
    uint16_t value = 0;
    for (; length < text->length && length <= MAX_DIGITS && isdigit((unsigned char)text->start[length]); length++)
        value = (uint16_t)(10 * value + text->start[length] - '0');
    *text = text_after(*text, length);
    return value;
}

/* Reads a word such as m16n8k8. Any other leaves the shape alone, and gives false. */
static bool read_matrix_shape(struct text word, struct op_shape *shape)
{
    uint16_t m = take_field(&word, 'm'), n = take_field(&word, 'n'), k = take_field(&word, 'k');
    if (!m || !n || !k || word.length)
        return false;
    shape->m = m;
    shape->n = n;
    shape->k = k;
    return true;
}

/* The dimensions that a word such as 2d, a2d or cube names; zero for any other word. */
static uint8_t dimensions_named(struct text word)
{
    if (word.length > 1 && word.start[0] == 'a')
        word = text_after(word, 1);
    if (word.length == 2 && isdigit((unsigned char)word.start[0]) && word.start[1] == 'd')
        return (uint8_t)(word.start[0] - '0');
    return text_is(word, "cube") ? 3 : 0;
}

struct op_shape shape_of(const struct mnemonic *mnemonic)
{
    struct op_shape shape = {0};
    for (size_t i = 0, layouts = 0; i < mnemonic->word_count; i++) {
        struct text word = mnemonic->words[i];
        read_matrix_shape(word, &shape);
        shape.dimensions |= dimensions_named(word);
        if (is_layout(word)) {
            shape.by_columns |= (uint8_t)(text_is(word, "col") << layouts);
            layouts++;
        }
    }
    return shape;
}

bool shape_fits_pattern(struct text word, struct text pattern)
{
    struct text head = text_split(&pattern, '#');
    struct op_shape shape = {0};
    return pattern.length && read_matrix_shape(word, &shape) && shape.m == take_field(&head, 'm') &&
           shape.k == take_field(&pattern, 'k') && shape.n % COLUMN_STEP == 0 && shape.n <= MAX_COLUMNS;
}

/* The elements of matrix 'A', 'B', 'C' or 'D' that one warp holds. */
static unsigned warp_elements(const struct op *op, char matrix)
{
    if (matrix == 'B')
        return (unsigned)op->shape.n * op->shape.k;
    return warp_rows(op) * (matrix == 'A' ? stored_depth(op) : op->shape.n);
}

unsigned shape_registers(const struct op *op, char letter, enum ptx_type *type)
{
    *type = letter == 'I' ? TYPE_u16 : TYPE_b32;
    switch (letter) {
    case 'S':
    case 'N': return op->shape.dimensions;
    case 'X': return op->shape.dimensions + is_layered(op);
    case 'I': return op->shape.dimensions - 2U;
    default: break;
    }
    enum ptx_type element = matrix_type(op, letter);
    if (element == TYPE_f32 || element == TYPE_f64)
        *type = element;
    return warp_elements(op, letter) * type_bits(element) / type_bits(*type) / WARP_SIZE;
}
