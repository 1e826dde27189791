/* A function's body as it is written: instructions whose names are not yet resolved, and the scopes that declare those
 * names. The compiler turns a body into operations, and the native engine rewrites its text. All of a body lies in the
 * arena that it was parsed into, and its texts point into its unit's source. */
#pragma once

#include "ptx/parse/constant.h"

enum term_kind {
    TERM_NAME,     /* name, name.x, name+4, name[2], name[i+2], !name */
    TERM_CONSTANT, /* 42 */
    TERM_ADDRESS,  /* [name+4], [64]; with items for [name, {x, y}] */
    TERM_VECTOR,   /* {a, b} */
    TERM_LIST,     /* (a, b) in a call */
    TERM_PAIR,     /* d|p */
};

/* An operand as it is written. */
struct term {
    enum term_kind kind;
    struct position position;
    struct text name;
    struct text suffix;         /* the x of name.x */
    struct text index_register; /* the i of name[i+2] */
    bool negated;               /* !a */
    bool indexed;               /* a[...] */
    bool braced;                /* {a}, which is otherwise the same as a */
    bool minus;                 /* -a, which only vmad takes */
    struct constant constant;   /* or the offset, or the index */
    LIST(struct term) items;
};

enum local_kind {
    LOCAL_VARIABLE,
    LOCAL_LABEL,
    LOCAL_PROTOTYPE, /* name: .callprototype ... */
    LOCAL_TARGETS,   /* name: .branchtargets ... or .calltargets ... */
};

/* What a name that is declared inside a function stands for. */
struct local {
    enum local_kind kind;
    struct variable *variable; /* or null */
    bool is_parameter;
    size_t instruction; /* the index of the one that follows a label */
    struct signature prototype;
    struct term targets;
    /* The compiler sets these when the name is first used: a virtual register, or an offset in the frame. */
    bool is_placed;
    uint32_t place;
};

/* The names of one pair of braces, or of a function's parameters. */
struct scope {
    struct scope *parent;
    struct text_map names;  /* to struct local */
    struct text_map ranges; /* the `%r` of `%r<8>`, to struct variable */
};

enum { MAX_OPCODE_WORDS = 16 };

/* An instruction's name and the words after its dots, as in ld.global.f32. The words leave their dots out. */
struct mnemonic {
    struct text name;
    struct text *words;
    size_t word_count;
};

struct instruction {
    struct position position;
    const struct source_place *source; /* from the latest .loc, or null */
    struct scope *scope;
    struct term *guard; /* or null */
    struct mnemonic mnemonic;
    LIST(struct term) terms;
    bool keeps_loop_rolled; /* it is the first branch after a "nounroll" */
};

enum statement_kind {
    STATEMENT_INSTRUCTION,
    STATEMENT_LABEL, /* with the prototype or the list of targets that it may name */
    STATEMENT_DECLARATION,
    STATEMENT_LOCATION, /* .loc */
    STATEMENT_PRAGMA,
};

/* Where a statement lies in the source, for a client that rewrites the text. */
struct statement {
    enum statement_kind kind;
    struct text text;                /* from its first token to the start of the token that follows it */
    size_t instruction;              /* an instruction's index */
    const struct variable *variable; /* the first of a declaration's */
};

struct body {
    struct text text; /* what its outermost braces enclose, from the first token on */
    struct scope *parameters;
    LIST(struct instruction) instructions;
    LIST(struct statement) statements; /* in the order of the text; only braces and empty statements lie between them */
};

/* Parses the body of a function that has one. A failure takes the arena's escape. */
void parse_body(struct arena *arena, const struct function *function, struct body *body);

/* What a name means in a scope or in those round it, or null if the function does not declare it. A register of a
 * range such as `%r<8>` gets its entry, in the arena, when it is first looked up. */
struct local *scope_find(struct scope *scope, struct arena *arena, struct text name);
