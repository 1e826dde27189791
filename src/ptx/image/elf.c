#include "ptx/image/image.h"

#include <gelf.h>

/* libelf only reads through the pointer, for a file of the host's byte order. */
static Elf *open_elf(struct text file)
{
    if (!is_elf(file) || elf_version(EV_CURRENT) == EV_NONE)
        return NULL;
    return elf_memory((char *)file.start, file.length);
}

struct text elf_section(struct text file, const char *name_prefix)
{
    struct text contents = {file.start, 0};
    Elf *elf = open_elf(file);
    size_t names = 0;
    if (elf && elf_getshdrstrndx(elf, &names) == 0)
        for (Elf_Scn *section = NULL; !contents.length && (section = elf_nextscn(elf, section));) {
            GElf_Shdr header;
            const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
            if (name && strncmp(name, name_prefix, strlen(name_prefix)) == 0 && header.sh_type != SHT_NOBITS &&
                header.sh_offset <= file.length && header.sh_size <= file.length - header.sh_offset)
                contents = (struct text){file.start + header.sh_offset, header.sh_size};
        }
    elf_end(elf);
    return contents;
}

bool elf_is_cubin(struct text file)
{
    Elf *elf = open_elf(file);
    GElf_Ehdr header;
    bool is_cubin = elf && gelf_getehdr(elf, &header) && header.e_machine == EM_CUDA;
    elf_end(elf);
    return is_cubin;
}

bool elf_has_static_runtime(struct text file)
{
    static const char import[] = "__cudaRegisterFatBinary";
    struct text names = elf_section(file, ".dynstr");
    return names.length && !memmem(names.start, names.length, import, sizeof import);
}
