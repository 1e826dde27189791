#include "jit/x86/assembler.h"

#include <Zydis/Zydis.h>
#include <errno.h>
#include <sys/mman.h>

enum { DISTANCE_BYTES = 4, JUMP_BYTES = 1 + DISTANCE_BYTES, SECTION_ALIGNMENT = 64 };

/* Gives the end of a section, with room there for some more bytes. */
static uint8_t *make_room(struct assembler *assembler, enum section which, size_t bytes)
{
    __auto_type section = &assembler->sections[which];
    if (section->size + bytes > section->capacity) {
        section->capacity = 2 * section->capacity + 4 * KIB;
        uint8_t *larger = ARENA_NEW(assembler->arena, uint8_t, section->capacity);
        if (section->size)
            memcpy(larger, section->bytes, section->size);
        section->bytes = larger;
    }
    return section->bytes + section->size;
}

static struct section_offset end_of(const struct assembler *assembler, enum section section)
{
    return (struct section_offset){.section = section, .offset = (uint32_t)assembler->sections[section].size};
}

static ZydisRegister name_register(enum x86_register name, unsigned bytes)
{
    if (name == NO_REGISTER)
        return ZYDIS_REGISTER_NONE;
    if (name >= YMM0)
        return (bytes == VECTOR_BYTES ? ZYDIS_REGISTER_YMM0 : ZYDIS_REGISTER_XMM0) + (name - YMM0);
    switch (bytes) {
    case 1: return name < RSP ? ZYDIS_REGISTER_AL + name : ZYDIS_REGISTER_SPL + (name - RSP);
    case 2: return ZYDIS_REGISTER_AX + name;
    case 4: return ZYDIS_REGISTER_EAX + name;
    default: return ZYDIS_REGISTER_RAX + name;
    }
}

static void describe_operand(const struct x86_operand *operand, ZydisEncoderOperand *to)
{
    if (operand->kind == X86_REGISTER) {
        to->type = ZYDIS_OPERAND_TYPE_REGISTER;
        to->reg.value = name_register(operand->base, operand->bytes);
    } else if (operand->kind == X86_NUMBER) {
        to->type = ZYDIS_OPERAND_TYPE_IMMEDIATE;
        to->imm.s = operand->number;
    } else if (operand->kind == X86_AT_LABEL) {
        to->type = ZYDIS_OPERAND_TYPE_MEMORY;
        to->mem.size = operand->bytes;
        to->mem.base = ZYDIS_REGISTER_RIP;
    } else {
        to->type = ZYDIS_OPERAND_TYPE_MEMORY;
        to->mem.size = operand->bytes;
        to->mem.base = name_register(operand->base, 8);
        to->mem.index = name_register(operand->index, 8);
        to->mem.scale = operand->scale;
        to->mem.displacement = operand->number;
    }
}

static void encode(struct assembler *assembler, ZydisEncoderRequest *request)
{
    request->machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
    request->allowed_encodings = ZYDIS_ENCODABLE_ENCODING_LEGACY | ZYDIS_ENCODABLE_ENCODING_VEX;
    ZyanUSize length = ZYDIS_MAX_INSTRUCTION_LENGTH;
    uint8_t *end = make_room(assembler, assembler->section, length);
    if (ZYAN_FAILED(ZydisEncoderEncodeInstruction(request, end, &length)))
        escape_with(assembler->arena->escape, "x86-64 has no %s with those operands",
                    ZydisMnemonicGetString(request->mnemonic));
    assembler->sections[assembler->section].size += length;
    if (assembler->section == SECTION_HOT)
        assembler->last_hot_jump = 0;
}

/* Notes that the last instruction holds the distance to a label. */
static void use_label(struct assembler *assembler, x86_label label, uint32_t bytes_before_end)
{
    *LIST_PUSH(assembler->arena, &assembler->uses) = (struct label_use){
        .instruction_end = end_of(assembler, assembler->section), .bytes_before_end = bytes_before_end, .label = label};
}

void assemble(struct assembler *assembler, ZydisMnemonic mnemonic, const struct x86_operand *operands)
{
    ZydisEncoderRequest request = {.mnemonic = mnemonic};
    unsigned count = 0;
    for (; operands[count].kind != X86_NO_OPERAND; count++)
        describe_operand(&operands[count], &request.operands[count]);
    request.operand_count = (ZyanU8)count;
    /* A fourth register has no field of its own, and is named in a last byte. */
    request.operands[3].reg.is4 = count == 4 && operands[3].kind == X86_REGISTER;
    encode(assembler, &request);

    /* An operand that follows a label's is one byte, in the instructions that have both. */
    for (unsigned i = 0; i < count; i++)
        if (operands[i].kind == X86_AT_LABEL)
            use_label(assembler, (x86_label)operands[i].number, DISTANCE_BYTES + (i + 1 < count));
}

void assemble_jump(struct assembler *assembler, ZydisMnemonic mnemonic, x86_label target)
{
    ZydisEncoderRequest request = {.mnemonic = mnemonic,
                                   .branch_type = ZYDIS_BRANCH_TYPE_NEAR,
                                   .branch_width = ZYDIS_BRANCH_WIDTH_32,
                                   .operand_count = 1,
                                   .operands[0].type = ZYDIS_OPERAND_TYPE_IMMEDIATE};
    encode(assembler, &request);
    use_label(assembler, target, DISTANCE_BYTES);
    if (assembler->section == SECTION_HOT && mnemonic == X86(JMP))
        assembler->last_hot_jump = assembler->uses.count;
}

void assemble_call(struct assembler *assembler, uintptr_t function)
{
    /* C code that uses SSE is slow while the upper halves of the vector registers are in use. */
    ASSEMBLE(assembler, VZEROUPPER, {0});
    ASSEMBLE(assembler, MOV, x86_register(RAX, 8), x86_number((int64_t)function));
    ASSEMBLE(assembler, CALL, x86_register(RAX, 8));
}

x86_label assembler_new_label(struct assembler *assembler)
{
    (void)LIST_PUSH(assembler->arena, &assembler->labels);
    return (x86_label)assembler->labels.count;
}

static void take_back_jump_to(struct assembler *assembler, x86_label label)
{
    struct label_use *use = assembler->last_hot_jump ? &assembler->uses.items[assembler->last_hot_jump - 1] : NULL;
    assembler->last_hot_jump = 0;
    if (!use || use->label != label)
        return;
    use->label = 0;
    assembler->sections[SECTION_HOT].size -= JUMP_BYTES;
}

void assembler_place_label(struct assembler *assembler, x86_label label)
{
    if (assembler->section == SECTION_HOT)
        take_back_jump_to(assembler, label);
    assembler->labels.items[label - 1] = end_of(assembler, assembler->section);
}

x86_label assembler_constant(struct assembler *assembler, const void *bytes)
{
    struct constant {
        char bytes[VECTOR_BYTES];
        x86_label label;
    } *constant = text_map_find(&assembler->constants, (struct text){bytes, VECTOR_BYTES});
    if (constant)
        return constant->label;
    constant = ARENA_NEW(assembler->arena, struct constant, 1);
    memcpy(constant->bytes, bytes, VECTOR_BYTES);
    constant->label = assembler_new_label(assembler);
    text_map_put(&assembler->constants, assembler->arena, (struct text){constant->bytes, VECTOR_BYTES}, constant);

    assembler->labels.items[constant->label - 1] = end_of(assembler, SECTION_CONSTANTS);
    memcpy(make_room(assembler, SECTION_CONSTANTS, VECTOR_BYTES), bytes, VECTOR_BYTES);
    assembler->sections[SECTION_CONSTANTS].size += VECTOR_BYTES;
    return constant->label;
}

/* How far a place is from the start of the finished code. */
static size_t laid_out_offset(const struct assembler *assembler, struct section_offset place)
{
    size_t start = 0;
    for (enum section earlier = 0; earlier < place.section; earlier++)
        start += round_up(assembler->sections[earlier].size, SECTION_ALIGNMENT);
    return start + place.offset;
}

static void fill_in_distances(const struct assembler *assembler, uint8_t *code)
{
    FOR_EACH_ITEM(use, &assembler->uses) {
        if (!use->label)
            continue;
        size_t from = laid_out_offset(assembler, use->instruction_end);
        size_t to = laid_out_offset(assembler, assembler->labels.items[use->label - 1]);
        uint32_t distance = (uint32_t)(to - from);
        memcpy(code + from - use->bytes_before_end, &distance, sizeof distance);
    }
}

struct executable assembler_finish(struct assembler *assembler)
{
    struct executable code = {.bytes = laid_out_offset(assembler, end_of(assembler, SECTIONS - 1))};
    code.start = mmap(NULL, code.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (code.start == MAP_FAILED)
        escape_with(assembler->arena->escape, "no memory for compiled code: %s", strerror(errno));
    for (enum section section = 0; section < SECTIONS; section++)
        if (assembler->sections[section].size)
            memcpy(code.start + laid_out_offset(assembler, (struct section_offset){.section = section}),
                   assembler->sections[section].bytes, assembler->sections[section].size);
    fill_in_distances(assembler, code.start);
    if (mprotect(code.start, code.bytes, PROT_READ | PROT_EXEC) == 0)
        return code;
    int cause = errno;
    executable_free(code);
    escape_with(assembler->arena->escape, "this host does not let compiled code run: %s", strerror(cause));
}

const void *assembler_address(const struct assembler *assembler, struct executable executable, x86_label label)
{
    return executable.start + laid_out_offset(assembler, assembler->labels.items[label - 1]);
}

void executable_free(struct executable executable)
{
    if (executable.start)
        munmap(executable.start, executable.bytes);
}
