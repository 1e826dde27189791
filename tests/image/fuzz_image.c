/* A libFuzzer harness for the readers of fat binaries and ELF files. `make fuzz-image` builds, seeds and runs it. */
#include "ptx/image/image.h"

#include <stdlib.h>

/* Reads both ends, so that the sanitizer sees a section that leaves the file. */
static void touch(struct text text)
{
    if (text.length)
        (void)(*(const volatile char *)text.start + *(const volatile char *)(text.start + text.length - 1));
}

static void load(struct text image, unsigned capability)
{
    struct module module = {0};
    struct error error = {""};
    if (!image_load(&module, "fuzzed", image, capability, &error) && !error.message[0])
        abort();
    module_free(&module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text file = {(const char *)data, size};
    load(file, size % 2 ? 70 : 90);
    if (!is_elf(file) || cubin_target(file))
        return 0;
    elf_has_stripped_runtime(file);
    struct text linked = elf_section(file, "__nv_relfatbin"), separate = elf_section(file, ".nv_fatbin");
    touch(linked);
    touch(separate);
    load(linked, 80);
    for (struct text fat_binary; image_next_fat_binary(&separate, &fat_binary);)
        load(fat_binary, 80);
    return 0;
}
