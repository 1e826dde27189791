/* A function's body as written: instructions whose names are not yet resolved, and the scopes that declare them. */
#pragma once

#include "ptx/parse/constant.h"

/* An operand as written. */
struct term {
    enum {
        TERM_NAME,     /* name, name.x, name+4, name[2], name[i+2], !name */
        TERM_CONSTANT, /* 42 */
        TERM_ADDRESS,  /* [name+4], [64]; with items for [name, {x, y}] */
        TERM_VECTOR,   /* {a, b} */
        TERM_LIST,     /* (a, b) in a call */
        TERM_PAIR,     /* d|p */
    } kind;
    struct position position;
    struct text name, suffix, index_register;
    bool negated, indexed;
    bool braced;              /* {a}, which is otherwise the same as a */
    bool minus;               /* -a, which only vmad takes */
    struct constant constant; /* or the offset, or the index */
    LIST(struct term) items;
};

/* What a name declared inside a function stands for. */
struct local {
    enum { LOCAL_VARIABLE, LOCAL_LABEL, LOCAL_PROTOTYPE, LOCAL_TARGETS } kind;
    struct variable *variable;
    size_t instruction; /* that follows a label */
    struct signature prototype;
    struct term targets;
    bool is_parameter;
    /* Set when the name is first used: a virtual register, or an offset in the frame. */
    bool is_placed;
    uint32_t place;
};

struct scope {
    struct scope *parent;
    struct text_map names;  /* to struct local */
    struct text_map ranges; /* the `%r` of `%r<8>`, to struct variable */
};

enum { MAX_OPCODE_WORDS = 16 };

struct mnemonic {
    struct text name;
    struct text *words;
    size_t word_count;
};

struct instruction {
    struct position position;
    const struct source_place *source;
    struct scope *scope;
    struct term *guard;
    struct mnemonic opcode;
    LIST(struct term) terms;
    bool keeps_loop_rolled; /* it is the first branch after a "nounroll" */
};

struct body {
    struct scope *parameters;
    LIST(struct instruction) instructions;
};

void parse_body(struct arena *arena, const struct function *function, struct body *body);

struct local *scope_find(struct scope *scope, struct arena *arena, struct text name);
