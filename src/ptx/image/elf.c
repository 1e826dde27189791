#include "ptx/image/image.h"

#include <gelf.h>

/* libelf only reads through the pointer, for a file of the host's byte order. */
static Elf *open_elf(struct text file)
{
    if (!is_elf(file) || file.length < EI_NIDENT || file.start[EI_DATA] != ELFDATA2LSB ||
        elf_version(EV_CURRENT) == EV_NONE)
        return NULL;
    return elf_memory((char *)file.start, file.length);
}

/* Empty unless the section lies in the file, as it is. Its name is an offset in the table of names. */
static struct text contents_of(struct text file, Elf_Scn *section, size_t *name)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS || header.sh_flags & SHF_COMPRESSED ||
        header.sh_offset > file.length || header.sh_size > file.length - header.sh_offset)
        return (struct text){file.start, 0};
    *name = header.sh_name;
    return (struct text){file.start + header.sh_offset, header.sh_size};
}

/* Names are not read with elf_strptr, which inflates a compressed table to whatever size the file claims. */
void elf_visit_sections(struct text file, const char *name_prefix, elf_visitor *visit, void *subject)
{
    Elf *elf = open_elf(file);
    struct text prefix = text_of(name_prefix), names = {file.start, 0};
    size_t names_index = 0, name = 0;
    if (elf && elf_getshdrstrndx(elf, &names_index) == 0)
        names = contents_of(file, elf_getscn(elf, names_index), &name);
    for (Elf_Scn *section = NULL; names.length >= prefix.length && (section = elf_nextscn(elf, section));) {
        struct text contents = contents_of(file, section, &name);
        if (contents.length && name <= names.length - prefix.length &&
            text_equals((struct text){names.start + name, prefix.length}, prefix) && !visit(subject, contents))
            break;
    }
    elf_end(elf);
}

static bool keep_first(void *found, struct text contents)
{
    *(struct text *)found = contents;
    return false;
}

struct text elf_section(struct text file, const char *name_prefix)
{
    struct text contents = {file.start, 0};
    elf_visit_sections(file, name_prefix, keep_first, &contents);
    return contents;
}

/* .nv.info is a series of attributes: a format, a kind, and 16 bits, which for SIZED are the length of what follows. */
void cubin_note_registers(struct text cubin, struct module *module)
{
    enum { SIZED = 4, REGISTER_COUNT = 0x2f };
    struct text rest = elf_section(cubin, ".nv.info"), symbols = elf_section(cubin, ".symtab");
    struct text names = elf_section(cubin, ".strtab");
    for (struct {
             uint8_t format, kind;
             uint16_t bytes;
             uint32_t symbol, registers;
         } item;
         rest.length >= sizeof item;) {
        memcpy(&item, rest.start, sizeof item);
        rest = text_after(rest, MIN(rest.length, 4U + (item.format == SIZED ? item.bytes : 0)));
        Elf64_Sym symbol;
        if (item.format != SIZED || item.kind != REGISTER_COUNT || item.symbol >= symbols.length / sizeof symbol ||
            item.registers > MAX_THREAD_REGISTERS)
            continue;
        memcpy(&symbol, symbols.start + item.symbol * sizeof symbol, sizeof symbol);
        struct text name = text_after(names, MIN(symbol.st_name, names.length));
        const struct symbol *found = module_find(module, text_split(&name, '\0'));
        if (found && found->function)
            found->function->machine_registers = item.registers;
    }
}

/* Version 8 of the ABI moved it up by a byte. */
uint32_t cubin_target(struct text cubin)
{
    Elf *elf = open_elf(cubin);
    GElf_Ehdr header;
    bool is_cubin = elf && gelf_getehdr(elf, &header) && header.e_machine == EM_CUDA;
    elf_end(elf);
    return is_cubin ? header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & UINT8_MAX : 0;
}

bool elf_has_stripped_runtime(struct text file)
{
    static const char entry[] = "__cudaRegisterFatBinary";
    struct text imports = elf_section(file, ".dynstr");
    struct text symbols = elf_section(file, ".strtab");
    return imports.length && !memmem(imports.start, imports.length, entry, sizeof entry) &&
           !memmem(symbols.start, symbols.length, entry, sizeof entry);
}
