#include "ptx/image/elf.h"

#include <gelf.h>

/* Null unless the file is ELF of the host's byte order, for which libelf only reads through the pointer. */
static Elf *open_elf(struct text file)
{
    if (!is_elf(file) || file.length < EI_NIDENT || file.start[EI_DATA] != ELFDATA2LSB ||
        elf_version(EV_CURRENT) == EV_NONE)
        return NULL;
    return elf_memory((char *)file.start, file.length);
}

/* A section's contents; empty unless they lie in the file, uncompressed. `name` becomes its name's offset in the table
 * of names. */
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
        if (!contents.length || name > names.length - prefix.length ||
            !text_equals((struct text){names.start + name, prefix.length}, prefix))
            continue;
        struct text rest = text_after(names, name + prefix.length);
        if (!visit(subject, text_split(&rest, '\0'), contents))
            break;
    }
    elf_end(elf);
}

static bool keep_first(void *found, struct text name, struct text contents)
{
    (void)name;
    *(struct text *)found = contents;
    return false;
}

struct text elf_section(struct text file, const char *name_prefix)
{
    struct text contents = {file.start, 0};
    elf_visit_sections(file, name_prefix, keep_first, &contents);
    return contents;
}

bool elf_has_stripped_runtime(struct text file)
{
    static const char entry[] = "__cudaRegisterFatBinary";
    struct text imports = elf_section(file, ".dynstr");
    struct text symbols = elf_section(file, ".strtab");
    return imports.length && !memmem(imports.start, imports.length, entry, sizeof entry) &&
           !memmem(symbols.start, symbols.length, entry, sizeof entry);
}
