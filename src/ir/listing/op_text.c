/* The text of one operation. It uses the names of ir/opcodes.def, and not those of any front end. */
#include "ir/listing/listing.h"

#include <inttypes.h>

/* Numbers from this one up are likelier to be masks, addresses or floats than counts. */
enum { LEAST_HEXADECIMAL = 1 << 16 };

static void print_number(FILE *file, uint64_t bits, unsigned slots)
{
    int64_t value = (int64_t)type_extend(slots == 1 ? TYPE_s32 : TYPE_s64, bits);
    if (value > -LEAST_HEXADECIMAL && value < LEAST_HEXADECIMAL)
        fprintf(file, "%" PRId64, value);
    else
        fprintf(file, "0x%" PRIx64, bits);
}

/* A register is named by its first slot, and by its bits if it has more than one. */
static void print_operand(FILE *file, const struct kernel *kernel, struct operand operand)
{
    if (operand.file == FILE_CONSTANTS)
        print_number(file, kernel_constant(kernel, operand), operand.slots);
    else if (operand.slots == 1)
        fprintf(file, "r%u", operand.index);
    else
        fprintf(file, "r%u.%u", operand.index, 32U * operand.slots);
}

static bool has_address(const struct op *op)
{
    return op_has_effect(op, EFFECT_READS_MEMORY | EFFECT_WRITES_MEMORY) && op->in_count &&
           !op_has_effect(op, EFFECT_ON_TEXTURE_OBJECT);
}

static void print_address(FILE *file, const struct kernel *kernel, const struct op *op)
{
    fputc('[', file);
    if (op->in[0].file == FILE_CONSTANTS) {
        uint64_t address = kernel_constant(kernel, op->in[0]) + (uint64_t)op->offset;
        bool is_kernel_parameter = op->space == SPACE_PARAM && address >= KERNEL_PARAM_START;
        print_number(file, is_kernel_parameter ? address - KERNEL_PARAM_START : address, 2);
    } else {
        print_operand(file, kernel, op->in[0]);
        if (op->offset)
            fprintf(file, "%+" PRId64, op->offset);
    }
    fputc(']', file);
}

static void print_type(FILE *file, enum ptx_type type)
{
    if (type != TYPE_NONE)
        fprintf(file, ".%s", ptx_types[type].name);
}

/* Prints the opcode, and all that qualifies it. */
static void print_name(FILE *file, const struct op *op)
{
    if (op->opcode == OP_custom) {
        fprintf(file, "%.*s", TEXT_ARGUMENTS(op_mnemonic(op)));
        return;
    }
    fputs(opcode_table[op->opcode].name, file);
    if (op->space != SPACE_GENERIC)
        fprintf(file, ".%s", space_names[op->space]);
    if (op->shape.m)
        fprintf(file, ".m%un%u", op->shape.m, op->shape.n);
    if (op->shape.k)
        fprintf(file, "k%u", op->shape.k);
    if (op->shape.dimensions)
        fprintf(file, ".%ud", op->shape.dimensions);
    FOR_EACH_MEMBER(modifier, op->modifiers, COUNT_OF(op->modifiers))
        fprintf(file, ".%s", modifier_names[modifier]);
    if (op->vector > 1)
        fprintf(file, ".v%u", op->vector);
    print_type(file, op->type);
    print_type(file, op->middle_types[0]);
    print_type(file, op->middle_types[1]);
    /* Only a product has a fourth type. Of two or three, the last is a middle one too. */
    if (op->opcode == OP_mma && op->middle_types[1] != TYPE_NONE)
        print_type(file, op->last_type);
}

static void print_special(FILE *file, const struct special_register *special)
{
    fprintf(file, " %s%s%s", special->name, special->suffix[0] ? "." : "", special->suffix);
}

static void print_callee(FILE *file, const struct call_site *site)
{
    if (site->callee)
        fprintf(file, " %.*s", TEXT_ARGUMENTS(site->callee->function->name));
    else if (site->system)
        fputs(" (a system function)", file);
}

static void print_targets(FILE *file, const struct op *op)
{
    size_t count = 0;
    const uint32_t *targets = op_targets(op, &count);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s%u", i ? ", " : " -> ", targets[i]);
}

void op_print(FILE *file, const struct kernel *kernel, const struct op *op)
{
    if (op->guard != GUARD_NONE) {
        fputs(op->guard == GUARD_IF ? "@" : "@!", file);
        print_operand(file, kernel, op->in[op->in_count]);
        fputc(' ', file);
    }
    for (unsigned i = 0; i < op->out_count; i++) {
        print_operand(file, kernel, op->out[i]);
        fputs(i + 1 < op->out_count ? ", " : " = ", file);
    }
    print_name(file, op);
    for (unsigned i = 0; i < op->in_count; i++) {
        fputs(i ? ", " : " ", file);
        if (i == 0 && has_address(op))
            print_address(file, kernel, op);
        else
            print_operand(file, kernel, op->in[i]);
    }
    if (op->opcode == OP_read_special || op->opcode == OP_read_clock)
        print_special(file, op->detail);
    else if (op->opcode == OP_call)
        print_callee(file, op->detail);
    else
        print_targets(file, op);
}
