#include "ptx/image/cubin.h"

#include "ptx/image/image.h"

#include <elf.h>

/* The version of the ABI that moved the targets. */
enum { ABI_WITH_NOTES = 8 };

enum attribute_kind { ATTRIBUTE_EXIT_OFFSETS = 0x1c, ATTRIBUTE_REGISTER_COUNT = 0x2f };

/* Zeros if the file is too short to have one. */
static Elf64_Ehdr header_of(struct text file)
{
    Elf64_Ehdr header = {0};
    if (is_elf(file) && file.length >= sizeof header)
        memcpy(&header, file.start, sizeof header);
    return header;
}

bool is_cubin(struct text file)
{
    return header_of(file).e_machine == EM_CUDA;
}

uint32_t cubin_target(struct text cubin)
{
    Elf64_Ehdr header = header_of(cubin);
    unsigned shift = header.e_ident[EI_ABIVERSION] >= ABI_WITH_NOTES ? 8 : 0;
    return is_cubin(cubin) ? header.e_flags >> shift & UINT8_MAX : 0;
}

uint32_t cubin_source_target(struct text cubin)
{
    struct {
        Elf64_Nhdr header;
        char owner[12];
        uint16_t version, source_target;
    } note = {0};
    Elf64_Ehdr header = header_of(cubin);
    struct text section = elf_section(cubin, ".note.nv.cuinfo");
    if (section.length >= sizeof note)
        memcpy(&note, section.start, sizeof note);
    uint32_t target =
        header.e_ident[EI_ABIVERSION] >= ABI_WITH_NOTES ? note.source_target : header.e_flags >> 16 & UINT8_MAX;
    return target ?: cubin_target(cubin);
}

void cubin_read_options(struct text cubin, struct ptxas_options *options)
{
    ptxas_options_read(options, elf_section(cubin, ".note.nv.tkinfo"));
}

/* Takes attributes off a .nv.info section, up to one of that kind, and gives its contents; false if there is none. Each
 * has a format, a kind and 16 bits, which in one format are the length of the contents that follow. */
static bool next_attribute(struct text *rest, enum attribute_kind kind, struct text *contents)
{
    enum { FORMAT_SIZED = 4 };
    struct {
        uint8_t format, kind;
        uint16_t bytes;
    } head;
    while (rest->length >= sizeof head) {
        memcpy(&head, rest->start, sizeof head);
        *rest = text_after(*rest, sizeof head);
        if (head.format != FORMAT_SIZED)
            continue;
        *contents = (struct text){rest->start, MIN(head.bytes, rest->length)};
        *rest = text_after(*rest, contents->length);
        if (head.kind == kind)
            return true;
    }
    return false;
}

/* Null if none of those units defines it. */
static struct function *function_named(const struct module *module, size_t first_unit, struct text name)
{
    for (size_t i = first_unit; i < module->units.count; i++) {
        const struct symbol *symbol = text_map_find(&module->units.items[i]->symbols, name);
        if (symbol_is_definition(symbol))
            return symbol->function;
    }
    return NULL;
}

void cubin_note_registers(struct text cubin, struct module *module, size_t first_unit)
{
    struct text rest = elf_section(cubin, ".nv.info");
    struct text symbols = elf_section(cubin, ".symtab");
    struct text names = elf_section(cubin, ".strtab");
    for (struct text contents; next_attribute(&rest, ATTRIBUTE_REGISTER_COUNT, &contents);) {
        struct {
            uint32_t symbol, registers;
        } item = {0};
        Elf64_Sym symbol;
        memcpy(&item, contents.start, MIN(sizeof item, contents.length));
        if (item.symbol >= symbols.length / sizeof symbol || item.registers > MAX_THREAD_REGISTERS)
            continue;
        memcpy(&symbol, symbols.start + item.symbol * sizeof symbol, sizeof symbol);
        struct text name = text_after(names, MIN(symbol.st_name, names.length));
        struct function *function = function_named(module, first_unit, text_split(&name, '\0'));
        if (function)
            function->machine_registers = item.registers;
    }
}

/* An empty kernel sets its stack pointer, and then comes to its one EXIT. */
static bool only_exits(struct text kernel_info)
{
    enum { LAST_OFFSET_OF_EMPTY = 0x20 };
    struct text offsets;
    uint32_t offset = 0;
    if (!next_attribute(&kernel_info, ATTRIBUTE_EXIT_OFFSETS, &offsets) || offsets.length != sizeof offset)
        return false;
    memcpy(&offset, offsets.start, sizeof offset);
    return offset <= LAST_OFFSET_OF_EMPTY;
}

struct unit_range {
    struct module *module;
    size_t first;
};

static bool note_kernel(void *subject, struct text name, struct text info)
{
    const struct unit_range *units = subject;
    struct function *function = function_named(units->module, units->first, name);
    if (function)
        function->works_in_other_cubin = !only_exits(info);
    return true;
}

void cubin_note_working_kernels(struct text cubin, struct module *module, size_t first_unit)
{
    elf_visit_sections(cubin, ".nv.info.", note_kernel, &(struct unit_range){module, first_unit});
}
