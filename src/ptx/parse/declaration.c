#include "ptx/parse/declaration.h"

#include "ptx/parse/constant.h"

#define MAX_VARIABLE_BYTES (1024 * GIB)
#define MAX_INITIALISED_BYTES (256 * MIB)

enum { MAX_DIMENSIONS = 8, MAX_ALIGN = 1 << 21, MAX_VARIADIC_BYTES = 1024 };

/* The dimensions of a variable, outermost first. A vector is the innermost one. */
struct array_shape {
    unsigned dimensions;
    uint64_t lengths[MAX_DIMENSIONS + 1]; /* the first is 0 where the initialiser decides it */
};

bool at_state_space(const struct lexer *lexer)
{
    return lexer->token.kind == TOKEN_DOTTED && space_named(lexer->token.text) != SPACE_GENERIC;
}

static uint64_t parse_alignment(struct lexer *lexer)
{
    struct position position = lexer->token.position;
    uint64_t align = parse_count(lexer, MAX_ALIGN);
    if (!is_power_of_two(align))
        lexer_fail(lexer, position, "an alignment must be a power of two");
    return align;
}

/* `.ptr.global.align 16` describes what a parameter points to, which changes nothing here. */
static void skip_pointer_attributes(struct lexer *lexer)
{
    if (at_state_space(lexer))
        lexer_take(lexer);
    if (lexer_accept(lexer, ".align"))
        parse_alignment(lexer);
}

bool parse_attributes(struct lexer *lexer)
{
    bool is_managed = false;
    lexer_expect(lexer, "(");
    do {
        if (!lexer_accept(lexer, ".unified")) {
            lexer_expect(lexer, ".managed");
            is_managed = true;
            continue;
        }
        /* With one GPU, every address is unified, so the two halves of its identifier are ignored. */
        lexer_expect(lexer, "(");
        parse_integer(lexer);
        lexer_expect(lexer, ",");
        parse_integer(lexer);
        lexer_expect(lexer, ")");
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ")");
    return is_managed;
}

bool skip_abi_directive(struct lexer *lexer)
{
    if (!lexer_accept(lexer, ".abi_preserve") && !lexer_accept(lexer, ".abi_preserve_control"))
        return lexer_accept(lexer, ".noreturn");
    parse_count(lexer, INT32_MAX);
    return true;
}

/* Parses all that comes before a declaration's first name, and so holds for each of its variables. */
static struct variable parse_qualifiers(struct lexer *lexer)
{
    if (!at_state_space(lexer))
        lexer_unexpected(lexer, "a state space such as .param");
    enum space space = space_named(lexer_take(lexer).text);
    struct variable variable = {.unit = lexer->unit, .space = space, .vector = 1};
    while (lexer->token.kind == TOKEN_DOTTED) {
        struct token word = lexer_take(lexer);
        if (text_is(word.text, "align")) {
            variable.align = parse_alignment(lexer);
        } else if (text_is(word.text, "v2") || text_is(word.text, "v4") || text_is(word.text, "v8")) {
            variable.vector = (unsigned)(word.text.start[1] - '0');
        } else if (text_is(word.text, "ptr")) {
            skip_pointer_attributes(lexer);
        } else if (text_is(word.text, "attribute")) {
            variable.is_managed = parse_attributes(lexer);
        } else if (text_is(word.text, "texref") || text_is(word.text, "samplerref") || text_is(word.text, "surfref")) {
            variable.is_reference = true;
            variable.type = TYPE_b64;
        } else if (variable.type == TYPE_NONE && type_named(word.text) != TYPE_NONE) {
            variable.type = type_named(word.text);
        } else {
            lexer_fail(lexer, word.position, "unsupported type or qualifier \".%.*s\"", TEXT_ARGUMENTS(word.text));
        }
    }
    if (variable.type == TYPE_NONE)
        lexer_unexpected(lexer, "a type");
    if (!variable.align)
        variable.align = (uint64_t)type_bytes(variable.type) * variable.vector;
    return variable;
}

/* The size of what the dimensions from `level` on make up. At level 0 that is the whole variable. */
static uint64_t bytes_below(const struct lexer *lexer, const struct variable *variable, const struct array_shape *shape,
                            unsigned level)
{
    uint64_t bytes = type_bytes(variable->type);
    for (unsigned i = level; i < shape->dimensions; i++) {
        bool overflows = __builtin_mul_overflow(bytes, shape->lengths[i], &bytes);
        if (overflows || bytes > MAX_VARIABLE_BYTES)
            lexer_fail(lexer, variable->position, "\"%.*s\" is too large", TEXT_ARGUMENTS(variable->name));
    }
    return bytes;
}

/* Parses `name+4` or `generic(name)+4` in an initialiser, and completes its relocation. */
static void parse_address_value(struct lexer *lexer, struct variable *variable, struct relocation relocation)
{
    bool generic = lexer_accept(lexer, "generic");
    if (generic)
        lexer_expect(lexer, "(");
    relocation.position = lexer->token.position;
    relocation.symbol = lexer_expect_kind(lexer, TOKEN_NAME, "a name").text;
    if (generic)
        lexer_expect(lexer, ")");
    if (lexer_at(lexer, "+") || lexer_at(lexer, "-"))
        relocation.addend = parse_integer(lexer);
    *LIST_PUSH(lexer->arena, &variable->relocations) = relocation;
}

/* Parses one number or address of an initialiser, which lies at `offset` in its variable. */
static void parse_element(struct lexer *lexer, struct variable *variable, uint64_t offset)
{
    struct position position = lexer->token.position;
    struct relocation relocation = {.offset = offset, .bytes = MIN(type_bytes(variable->type), 8)};
    if (lexer_at_name(lexer)) {
        parse_address_value(lexer, variable, relocation);
        return;
    }
    uint64_t bits = 0;
    if (!constant_as(parse_constant(lexer), variable->type, &bits))
        lexer_fail(lexer, position, "this constant cannot be a .%s", ptx_types[variable->type].name);
    /* 0xFF00(symbol) picks one byte of an address or a number, in a packed structure. */
    if (bits && lexer_accept(lexer, "(")) {
        relocation.shift = lowest_bit(bits);
        relocation.bytes = 1;
        bool is_address = lexer_at_name(lexer);
        if (is_address)
            parse_address_value(lexer, variable, relocation);
        else
            bits = parse_integer(lexer) >> relocation.shift;
        lexer_expect(lexer, ")");
        if (is_address)
            return;
    }
    if (offset >= MAX_INITIALISED_BYTES)
        lexer_fail(lexer, position, "an initialiser covers at most %d MiB", (int)(MAX_INITIALISED_BYTES / MIB));
    while (variable->initial.count < offset + relocation.bytes)
        *LIST_PUSH(lexer->arena, &variable->initial) = 0;
    memcpy(variable->initial.items + offset, &bits, relocation.bytes);
}

/* Parses the part of an initialiser for one dimension, and sets that dimension's length if it was left empty. */
static void parse_initialiser(struct lexer *lexer, struct variable *variable, struct array_shape *shape, unsigned level,
                              uint64_t offset)
{
    if (level == shape->dimensions) {
        parse_element(lexer, variable, offset);
        return;
    }
    uint64_t stride = bytes_below(lexer, variable, shape, level + 1);
    uint64_t count = 0;
    lexer_expect(lexer, "{");
    while (!lexer_at(lexer, "}")) {
        if (count == shape->lengths[level] && count)
            lexer_fail(lexer, lexer->token.position, "more values than \"%.*s\" holds", TEXT_ARGUMENTS(variable->name));
        parse_initialiser(lexer, variable, shape, level + 1, offset + count * stride);
        count++;
        if (!lexer_accept(lexer, ","))
            break;
    }
    lexer_expect(lexer, "}");
    if (!shape->lengths[level])
        shape->lengths[level] = count;
}

static struct array_shape parse_shape(struct lexer *lexer, struct variable *variable)
{
    struct array_shape shape = {0};
    while (lexer_at(lexer, "[")) {
        struct position position = lexer_take(lexer).position;
        uint64_t length = lexer_at(lexer, "]") ? 0 : parse_integer(lexer);
        lexer_expect(lexer, "]");
        if (variable->space == SPACE_REG)
            lexer_fail(lexer, position, "a register cannot be an array");
        if (shape.dimensions == MAX_DIMENSIONS || (shape.dimensions && !length))
            lexer_fail(lexer, position, "an array has at most %d dimensions, and only the first may be empty",
                       MAX_DIMENSIONS);
        shape.lengths[shape.dimensions++] = length;
        variable->is_array = true;
    }
    if (variable->vector > 1)
        shape.lengths[shape.dimensions++] = variable->vector;
    return shape;
}

/* Parses one variable's name, dimensions and initialiser. */
static struct variable *parse_declarator(struct lexer *lexer, const struct variable *qualifiers)
{
    struct variable *variable = arena_copy(lexer->arena, qualifiers, sizeof *qualifiers);
    variable->position = lexer->token.position;
    variable->name = lexer_expect_kind(lexer, TOKEN_NAME, "a name").text;
    if (lexer_accept(lexer, "<")) {
        variable->name_count = (uint32_t)parse_count(lexer, INT32_MAX);
        lexer_expect(lexer, ">");
    }
    struct array_shape shape = parse_shape(lexer, variable);
    if (lexer_accept(lexer, "=")) {
        if (variable->space != SPACE_GLOBAL && variable->space != SPACE_CONST)
            lexer_fail(lexer, variable->position, "only global and constant variables have initialisers");
        if (variable->is_reference)
            lexer_skip_block(lexer);
        else
            parse_initialiser(lexer, variable, &shape, 0, 0);
    }
    variable->bytes = bytes_below(lexer, variable, &shape, 0);
    return variable;
}

void parse_variables(struct lexer *lexer, bool is_extern, variable_list *variables)
{
    struct variable qualifiers = parse_qualifiers(lexer);
    qualifiers.is_extern = is_extern;
    do {
        struct variable *variable = parse_declarator(lexer, &qualifiers);
        *LIST_PUSH(lexer->arena, variables) = variable;
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
}

/* Parses a list in parentheses, if one comes next, and lays it out after what the signature has already. */
static void parse_parameters(struct lexer *lexer, struct signature *signature, variable_list *list)
{
    if (!lexer_accept(lexer, "(") || lexer_accept(lexer, ")"))
        return;
    do {
        struct variable qualifiers = parse_qualifiers(lexer);
        struct variable *parameter = parse_declarator(lexer, &qualifiers);
        if (parameter->space != SPACE_PARAM && parameter->space != SPACE_REG)
            lexer_fail(lexer, parameter->position, "a parameter must be .param or .reg");
        parameter->is_unsized = parameter->is_array && !parameter->bytes;
        if (parameter->is_unsized)
            parameter->bytes = MAX_VARIADIC_BYTES;
        parameter->offset = round_up(signature->bytes, parameter->align);
        signature->bytes = parameter->offset + parameter->bytes;
        if (signature->bytes > MAX_LOCAL_BYTES)
            lexer_fail(lexer, parameter->position, "the parameters take more than %d bytes", MAX_LOCAL_BYTES);
        *LIST_PUSH(lexer->arena, list) = parameter;
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ")");
}

struct token parse_signature(struct lexer *lexer, struct signature *signature)
{
    parse_parameters(lexer, signature, &signature->results);
    struct token name = lexer_expect_kind(lexer, TOKEN_NAME, "the function's name");
    parse_parameters(lexer, signature, &signature->parameters);
    return name;
}

bool parse_pragma(struct lexer *lexer)
{
    static const char word[] = "nounroll";
    bool forbids_unrolling = false;
    do {
        struct text text = lexer_expect_kind(lexer, TOKEN_STRING, "a string").text;
        forbids_unrolling |= memmem(text.start, text.length, word, sizeof word - 1) != NULL;
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
    return forbids_unrolling;
}
