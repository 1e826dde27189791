/* Collects x86-64 instructions, which Zydis encodes, and makes them code that this process can run. It adds labels,
 * vector constants, and sections that keep rare code out of the way of the rest. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

#include <Zydis/Mnemonic.h>

/* X86(ADD) is the mnemonic of that instruction. */
#define X86(name) ZYDIS_MNEMONIC_##name

/* The general registers, in the order of their encodings, and then the sixteen vector registers. */
// clang-format off
enum __attribute__((packed)) x86_register {
    RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15,
    YMM0, X86_REGISTERS = YMM0 + 16, NO_REGISTER = X86_REGISTERS
};
// clang-format on

enum { VECTOR_BYTES = 32, HALF_VECTOR_BYTES = VECTOR_BYTES / 2 };

/* A place in the code or among its constants. Zero is no label. */
typedef uint32_t x86_label;

struct x86_operand {
    enum __attribute__((packed)) { X86_NO_OPERAND, X86_REGISTER, X86_MEMORY, X86_AT_LABEL, X86_NUMBER } kind;
    uint8_t bytes;
    enum x86_register base, index; /* `base` is also the register of X86_REGISTER */
    uint8_t scale;
    int64_t number; /* or a displacement, or a label */
};

/* In the order in which they will lie in memory. The constants come first, where they are aligned. */
enum section { SECTION_CONSTANTS, SECTION_HOT, SECTION_COLD, SECTION_EXITS, SECTIONS };

struct section_offset {
    enum section section;
    uint32_t offset;
};

/* A 32-bit distance that must be filled in once the sections have been laid out. */
struct label_use {
    struct section_offset instruction_end;
    uint32_t bytes_before_end; /* where the distance starts */
    x86_label label;           /* 0 if the instruction has been taken back */
};

/* Start with only the arena and the section set. Failures go to the arena's escape. */
struct assembler {
    struct arena *arena;
    enum section section; /* that instructions are added to; the assembler's user sets it */
    struct {
        uint8_t *bytes;
        size_t size, capacity;
    } sections[SECTIONS];
    LIST(struct section_offset) labels;
    LIST(struct label_use) uses;
    struct text_map constants;
    size_t last_hot_jump; /* its use, counted from 1, if it is unconditional and nothing has followed it; else 0 */
};

/* Finished code, in pages of its own. */
struct executable {
    uint8_t *start;
    size_t bytes;
};

/* A register, or its low bytes. */
static inline struct x86_operand x86_register(enum x86_register name, unsigned bytes)
{
    return (struct x86_operand){.kind = X86_REGISTER, .bytes = (uint8_t)bytes, .base = name};
}

/* The memory at a register plus a displacement. */
static inline struct x86_operand x86_memory(enum x86_register base, int64_t displacement, unsigned bytes)
{
    return (struct x86_operand){
        .kind = X86_MEMORY, .bytes = (uint8_t)bytes, .base = base, .index = NO_REGISTER, .number = displacement};
}

/* The memory at a label. */
static inline struct x86_operand x86_at_label(x86_label label, unsigned bytes)
{
    return (struct x86_operand){.kind = X86_AT_LABEL, .bytes = (uint8_t)bytes, .number = label};
}

/* An immediate. */
static inline struct x86_operand x86_number(int64_t number)
{
    return (struct x86_operand){.kind = X86_NUMBER, .number = number};
}

/* Adds an instruction. Its operands are in Intel's order, and end with a zeroed one. */
void assemble(struct assembler *assembler, ZydisMnemonic mnemonic, const struct x86_operand *operands);

/* ASSEMBLE(assembler, ADD, a, b) adds that instruction. */
#define ASSEMBLE(assembler, name, ...) assemble(assembler, X86(name), (struct x86_operand[5]){__VA_ARGS__})

/* Adds a jump, conditional or not. */
void assemble_jump(struct assembler *assembler, ZydisMnemonic mnemonic, x86_label target);

/* Adds a call of a C function. It overwrites RAX. */
void assemble_call(struct assembler *assembler, uintptr_t function);

/* A new label, which has yet to be placed. */
x86_label assembler_new_label(struct assembler *assembler);

/* Puts a label before the next instruction. A jump to it from just before is taken back. */
void assembler_place_label(struct assembler *assembler, x86_label label);

/* The label of a vector constant with these VECTOR_BYTES bytes. */
x86_label assembler_constant(struct assembler *assembler, const void *bytes);

/* Lays the sections out in new pages, which can be run and not written. Every label must have been placed. */
struct executable assembler_finish(struct assembler *assembler);

/* Where a label is, in what `assembler_finish` gave. */
const void *assembler_address(const struct assembler *assembler, struct executable executable, x86_label label);

/* Unmaps code that no thread is running. It does nothing with a zeroed struct. */
void executable_free(struct executable executable);
