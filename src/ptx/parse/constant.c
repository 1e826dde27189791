#include "ptx/parse/constant.h"

#include "ir/float_format.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static bool is_integer(struct constant constant)
{
    return constant.kind == CONSTANT_SIGNED || constant.kind == CONSTANT_UNSIGNED;
}

/* Reads the number that a token starts with, and says where that stops. It sets errno if an integer is too large. */
static struct constant read_number(struct text text, char **stop)
{
    enum { SINGLE_LENGTH = 10, DOUBLE_LENGTH = 18 }; /* 0f or 0d, and then all the bits in hexadecimal */
    const char *start = text.start;
    int prefix = text.length > 2 && start[0] == '0' ? tolower((unsigned char)start[1]) : 0;
    if (prefix == 'f' && text.length == SINGLE_LENGTH)
        return (struct constant){.kind = CONSTANT_SINGLE, .bits = strtoull(start + 2, stop, 16)};
    if (prefix == 'd' && text.length == DOUBLE_LENGTH)
        return (struct constant){.kind = CONSTANT_DOUBLE, .bits = strtoull(start + 2, stop, 16)};

    size_t digits = strspn(start, "0123456789");
    if (prefix != 'x' && digits < text.length && strchr(".eE", start[digits])) {
        double value = strtod(start, stop);
        errno = 0; /* a float may overflow or underflow */
        return (struct constant){.kind = CONSTANT_DOUBLE, .bits = bits_of_double(value)};
    }

    uint64_t bits = prefix == 'b' ? strtoull(start + 2, stop, 2) : strtoull(start, stop, 0);
    bool has_suffix = **stop == 'U';
    *stop += has_suffix;
    return (struct constant){.kind = has_suffix || bits > INT64_MAX ? CONSTANT_UNSIGNED : CONSTANT_SIGNED,
                             .bits = bits};
}

static struct constant parse_literal(struct lexer *lexer)
{
    struct token token = lexer_expect_kind(lexer, TOKEN_NUMBER, "a number");
    char *stop = NULL;
    errno = 0;
    struct constant constant = read_number(token.text, &stop);
    if (stop != token.text.start + token.text.length || errno)
        lexer_fail(lexer, token.position, "\"%.*s\" is not a number of at most 64 bits", TEXT_ARGUMENTS(token.text));
    return constant;
}

static uint64_t require_integer(const struct lexer *lexer, struct constant constant, struct position position)
{
    if (!is_integer(constant))
        lexer_fail(lexer, position, "expected an integer");
    return constant.bits;
}

static struct constant parse_unary(struct lexer *lexer);

/* Parses what follows a "(": a cast and its operand, or an expression. */
static struct constant parse_parenthesised(struct lexer *lexer)
{
    struct position position = lexer->token.position;
    if (!lexer_at(lexer, ".s64") && !lexer_at(lexer, ".u64")) {
        struct constant value = parse_constant(lexer);
        lexer_expect(lexer, ")");
        return value;
    }
    enum constant_kind kind = lexer_at(lexer, ".s64") ? CONSTANT_SIGNED : CONSTANT_UNSIGNED;
    lexer_take(lexer);
    lexer_expect(lexer, ")");
    return (struct constant){.kind = kind, .bits = require_integer(lexer, parse_unary(lexer), position)};
}

static struct constant negated(struct constant value)
{
    if (is_integer(value))
        value.bits = -value.bits;
    else
        value.bits ^= bit_at(value.kind == CONSTANT_SINGLE ? 31 : 63);
    return value;
}

static struct constant parse_unary(struct lexer *lexer)
{
    struct position position = lexer->token.position;
    struct constant value = {.kind = CONSTANT_SIGNED};
    lexer_descend(lexer);
    if (lexer_accept(lexer, "(")) {
        value = parse_parenthesised(lexer);
    } else if (lexer_accept(lexer, "+")) {
        value = parse_unary(lexer);
    } else if (lexer_accept(lexer, "-")) {
        value = negated(parse_unary(lexer));
    } else if (lexer_accept(lexer, "~")) {
        value.kind = CONSTANT_UNSIGNED;
        value.bits = ~require_integer(lexer, parse_unary(lexer), position);
    } else if (lexer_accept(lexer, "!")) {
        value.bits = !require_integer(lexer, parse_unary(lexer), position);
    } else if (lexer_accept(lexer, "WARP_SZ")) {
        value.bits = WARP_SIZE;
    } else {
        value = parse_literal(lexer);
    }
    lexer_ascend(lexer);
    return value;
}

/* The binary operators. X(name, spelling, precedence, whether it gives 0 or 1, its result from the integers a and b).
 * `less` compares those by their signedness. */
#define OPERATORS(X)                                                                             \
    X(TIMES, "*", 10, false, (a * b))                                                            \
    X(OVER, "/", 10, false, is_signed ? (uint64_t)((__int128_t)(int64_t)a / (int64_t)b) : a / b) \
    X(MODULO, "%", 10, false, a % b)                                                             \
    X(PLUS, "+", 9, false, a + b)                                                                \
    X(MINUS, "-", 9, false, a - b)                                                               \
    X(LEFT, "<<", 8, false, a << (b & 63))                                                       \
    X(RIGHT, ">>", 8, false, is_signed ? (uint64_t)((int64_t)a >> (b & 63)) : a >> (b & 63))     \
    X(LESS, "<", 7, true, less)                                                                  \
    X(AT_MOST, "<=", 7, true, less || a == b)                                                    \
    X(GREATER, ">", 7, true, !less && a != b)                                                    \
    X(AT_LEAST, ">=", 7, true, !less)                                                            \
    X(EQUAL, "==", 6, true, a == b)                                                              \
    X(UNEQUAL, "!=", 6, true, a != b)                                                            \
    X(AND, "&", 5, false, (a & b))                                                               \
    X(XOR, "^", 4, false, a ^ b)                                                                 \
    X(OR, "|", 3, false, a | b)                                                                  \
    X(BOTH, "&&", 2, true, (a && b))                                                             \
    X(EITHER, "||", 1, true, a || b)

enum binary_operator {
#define X(name, ...) name,
    OPERATORS(X)
#undef X
        OPERATOR_COUNT
};

static const struct {
    const char *spelling;
    unsigned precedence;
    bool gives_truth;
} operators[] = {
#define X(name, spelling, precedence, gives_truth, result) {spelling, precedence, gives_truth},
    OPERATORS(X)
#undef X
};

static uint64_t integer_result(enum binary_operator binary, uint64_t a, uint64_t b, bool is_signed)
{
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (binary) {
#define X(name, spelling, precedence, gives_truth, result) \
    case name: return result;
        OPERATORS(X)
#undef X
    default: return 0;
    }
}

static struct constant apply_to_integers(const struct lexer *lexer, struct position position,
                                         enum binary_operator binary, struct constant left, struct constant right)
{
    if ((binary == OVER || binary == MODULO) && right.bits == 0)
        lexer_fail(lexer, position, "division by zero");
    bool shifts = binary == LEFT || binary == RIGHT;
    bool is_signed = left.kind == CONSTANT_SIGNED && (shifts || right.kind == CONSTANT_SIGNED) && binary != MODULO;
    return (struct constant){.kind = is_signed || operators[binary].gives_truth ? CONSTANT_SIGNED : CONSTANT_UNSIGNED,
                             .bits = integer_result(binary, left.bits, right.bits, is_signed)};
}

static double as_double(struct constant constant)
{
    uint64_t bits = 0;
    constant_as(constant, TYPE_f64, &bits);
    return double_of_bits(bits);
}

static struct constant double_constant(double value)
{
    return (struct constant){.kind = CONSTANT_DOUBLE, .bits = bits_of_double(value)};
}

static struct constant truth_constant(bool truth)
{
    return (struct constant){.kind = CONSTANT_SIGNED, .bits = truth};
}

static struct constant apply_to_floats(const struct lexer *lexer, struct position position, enum binary_operator binary,
                                       double a, double b)
{
    switch (binary) {
    case TIMES: return double_constant(a * b);
    case OVER: return double_constant(a / b);
    case PLUS: return double_constant(a + b);
    case MINUS: return double_constant(a - b);
    case LESS: return truth_constant(a < b);
    case AT_MOST: return truth_constant(a <= b);
    case GREATER: return truth_constant(a > b);
    case AT_LEAST: return truth_constant(a >= b);
    case EQUAL: return truth_constant(a == b);
    case UNEQUAL: return truth_constant(a != b);
    default: lexer_fail(lexer, position, "\"%s\" takes only integers", operators[binary].spelling);
    }
}

/* The operator that the next token is, or OPERATOR_COUNT. */
static enum binary_operator operator_at(const struct lexer *lexer)
{
    /* Nearly every constant ends at one of these, so they are not searched for in the table. */
    if (lexer->token.kind != TOKEN_PUNCTUATION || strchr(",;]}", lexer->token.text.start[0]))
        return OPERATOR_COUNT;
    enum binary_operator binary = 0;
    while (binary < OPERATOR_COUNT && !lexer_at(lexer, operators[binary].spelling))
        binary++;
    return binary;
}

/* Parses an expression as far as its operators have at least that precedence. */
static struct constant parse_binary(struct lexer *lexer, unsigned least_precedence)
{
    struct constant left = parse_unary(lexer);
    for (;;) {
        enum binary_operator binary = operator_at(lexer);
        if (binary == OPERATOR_COUNT || operators[binary].precedence < least_precedence)
            return left;
        struct position position = lexer_take(lexer).position;
        struct constant right = parse_binary(lexer, operators[binary].precedence + 1);
        if (is_integer(left) && is_integer(right))
            left = apply_to_integers(lexer, position, binary, left, right);
        else
            left = apply_to_floats(lexer, position, binary, as_double(left), as_double(right));
    }
}

struct constant parse_constant(struct lexer *lexer)
{
    struct position position = lexer->token.position;
    struct constant first = parse_binary(lexer, 0);
    if (!lexer_accept(lexer, "?"))
        return first;
    lexer_descend(lexer);
    struct constant if_true = parse_constant(lexer);
    lexer_expect(lexer, ":");
    struct constant if_false = parse_constant(lexer);
    lexer_ascend(lexer);
    struct constant chosen = require_integer(lexer, first, position) ? if_true : if_false;
    if (is_integer(if_true) && is_integer(if_false) && if_true.kind != if_false.kind)
        chosen.kind = CONSTANT_UNSIGNED;
    return chosen;
}

uint64_t parse_integer(struct lexer *lexer)
{
    struct position position = lexer->token.position;
    return require_integer(lexer, parse_constant(lexer), position);
}

uint64_t parse_count(struct lexer *lexer, uint64_t most)
{
    struct position position = lexer->token.position;
    uint64_t count = require_integer(lexer, parse_literal(lexer), position);
    if (count > most)
        lexer_fail(lexer, position, "%" PRIu64 " is more than the limit of %" PRIu64, count, most);
    return count;
}

bool constant_as(struct constant constant, enum ptx_type type, uint64_t *bits)
{
    *bits = constant.bits;
    if (is_integer(constant)) {
        if (type == TYPE_pred)
            *bits = constant.bits ? UINT32_MAX : 0;
        else if (type == TYPE_f32 || type == TYPE_f64)
            *bits = float_from_integer(type, constant.bits, constant.kind == CONSTANT_SIGNED, ROUND_NEAREST_EVEN);
        return true;
    }
    enum ptx_type own_type = constant.kind == CONSTANT_SINGLE ? TYPE_f32 : TYPE_f64;
    if (!type_is_float(type)) {
        /* A register of bits or of an integer takes the float of its own width. */
        if (type_bits(type) != 32 && type_bits(type) != 64)
            return false;
        type = type_bits(type) == 64 ? TYPE_f64 : TYPE_f32;
    }
    if (type_elements(type) != 1)
        return false;
    if (type != own_type)
        *bits = float_encode(type, float_decode(own_type, constant.bits), ROUND_NEAREST_EVEN);
    return true;
}
