/* Which PTX is taken from fat binaries and cubins, and what hostile ones may cost. The layouts are nvcc's. */
#include "protocol/fat_binary.h"
#include "ptx/image/image.h"
#include "support/test.h"

#include <elf.h>
#include <zstd.h>

enum { PTX = 1, CUBIN = 2, LZ4 = 0x2000, ZSTD = 0x8000, SUFFIX_A = 0x100000, ENTRY_HEADER_BYTES = 64 };

struct test_entry {
    uint32_t kind, target, flags;
    struct text payload;
    uint32_t unpacked_bytes;
};

#define FAT_BINARY(...) fat_binary((struct test_entry[]){__VA_ARGS__, {0}})
#define CUBIN_OF(...) cubin((const char *[]){__VA_ARGS__, NULL})

static struct text joined(struct text first, struct text second)
{
    char *both = test_alloc(first.length + second.length);
    memcpy(mempcpy(both, first.start, first.length), second.start, second.length);
    return (struct text){both, first.length + second.length};
}

static struct text fat_binary(const struct test_entry *entry)
{
    struct text body = text_of("");
    for (; entry->kind; entry++) {
        uint32_t length = (uint32_t)entry->payload.length;
        uint32_t header[ENTRY_HEADER_BYTES / 4] = {entry->kind,
                                                   ENTRY_HEADER_BYTES,
                                                   length,
                                                   [4] = entry->unpacked_bytes ? length : 0,
                                                   [7] = entry->target,
                                                   [10] = entry->flags,
                                                   [14] = entry->unpacked_bytes};
        body = joined(joined(body, (struct text){(char *)header, sizeof header}), entry->payload);
    }
    struct fat_binary_header header = {FAT_BINARY_MAGIC, 1, sizeof header, body.length};
    return joined((struct text){(char *)&header, sizeof header}, body);
}

/* Each text is a section. Section 1 has the names. */
static struct text cubin(const char *const *texts)
{
    static const char names[] = "\0.nv_debug_ptx_txt.123";
    size_t count = 2, bytes = sizeof(Elf64_Ehdr) + sizeof names;
    for (const char *const *text = texts; *text; text++)
        count++, bytes += strlen(*text);
    bytes += count * sizeof(Elf64_Shdr);
    char *file = test_alloc(bytes);
    Elf64_Shdr *section = (Elf64_Shdr *)(file + sizeof(Elf64_Ehdr)) + 1;
    *(Elf64_Ehdr *)file = (Elf64_Ehdr){{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                       ET_EXEC,
                                       EM_CUDA,
                                       EV_CURRENT,
                                       .e_shoff = sizeof(Elf64_Ehdr),
                                       .e_shentsize = sizeof *section,
                                       .e_shnum = count,
                                       .e_shstrndx = 1};
    char *next = (char *)(section + count - 1);
    *section++ = (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = next - file, .sh_size = sizeof names};
    next = mempcpy(next, names, sizeof names);
    for (; *texts; texts++) {
        *section++ = (Elf64_Shdr){1, SHT_PROGBITS, .sh_offset = next - file, .sh_size = strlen(*texts)};
        for (const char *letter = *texts; *letter; letter++)
            *next++ = (char)(*letter == '\n' ? 0 : *letter);
    }
    return (struct text){file, bytes};
}

static const char *ptx_with(const char *declarations)
{
    return test_format(".version 8.0\n.target sm_75\n.address_size 64\n%s\n", declarations);
}

static const char *kernel_named(const char *name)
{
    return ptx_with(test_format(".visible .entry %s() { ret; }", name));
}

static struct test_entry ptx_entry(unsigned target, unsigned flags, const char *kernel)
{
    return (struct test_entry){PTX, target, flags, text_of(kernel_named(kernel))};
}

/* The names of the functions that the image defines, or else the error. */
static const char *loaded(struct text image, unsigned capability)
{
    struct module module = {0};
    struct error error;
    const char *names = "";
    if (image_load(&module, "image", image, capability, &error))
        FOR_EACH_ITEM(function, &module.functions)
            names = test_format("%s%s%.*s", names, names[0] ? " " : "", TEXT_ARGUMENTS((*function)->name));
    else
        names = test_format("%s", error.message);
    module_free(&module);
    return names;
}

TEST(image, a_linked_cubin_gives_the_ptx_of_every_object)
{
    struct text linked = CUBIN_OF(kernel_named("first"), kernel_named("second"));
    CHECK_SAME_TEXT(loaded(linked, 80), "first second");
    CHECK_SAME_TEXT(loaded(FAT_BINARY({CUBIN, 80, 0, linked}), 80), "first second");
}

TEST(image, a_cubin_without_ptx_gives_way_to_one_that_has_it)
{
    struct test_entry bare = {CUBIN, 80, 0, cubin((const char *[]){NULL})};
    struct test_entry older = {CUBIN, 75, 0, CUBIN_OF(kernel_named("older"))},
                      newer = {CUBIN, 90, 0, CUBIN_OF(kernel_named("newer"))};
    CHECK_SAME_TEXT(loaded(FAT_BINARY(newer, bare, older), 80), "older");
    CHECK_SAME_TEXT(loaded(FAT_BINARY(bare, newer), 80), "newer");
    CHECK_SAME_TEXT(loaded(FAT_BINARY(bare), 80), "");
}

TEST(image, the_gpus_own_cubin_wins_and_else_the_highest_ptx_that_it_has)
{
    struct test_entry machine_code = {CUBIN, 80, 0, CUBIN_OF(kernel_named("inside"))};
    CHECK_SAME_TEXT(loaded(FAT_BINARY(machine_code, ptx_entry(75, 0, "proper")), 80), "inside");
    CHECK_SAME_TEXT(loaded(FAT_BINARY(machine_code, ptx_entry(86, 0, "proper")), 86), "inside");
    CHECK_SAME_TEXT(loaded(FAT_BINARY(ptx_entry(90, 0, "proper"), machine_code), 80), "inside");
    CHECK_SAME_TEXT(loaded(FAT_BINARY(machine_code, ptx_entry(75, 0, "proper")), 90), "proper");
    machine_code = (struct test_entry){CUBIN, 90, SUFFIX_A, machine_code.payload};
    CHECK_SAME_TEXT(loaded(FAT_BINARY(ptx_entry(90, 0, "proper"), machine_code), 90), "inside");
}

TEST(image, ptx_for_one_architecture_is_taken_on_that_architecture_alone)
{
    struct test_entry plain = ptx_entry(90, 0, "plain"), specific = ptx_entry(90, SUFFIX_A, "specific");
    struct text orders[] = {FAT_BINARY(plain, specific), FAT_BINARY(specific, plain)};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        CHECK_SAME_TEXT(loaded(orders[i], 90), "specific");
        CHECK_SAME_TEXT(loaded(orders[i], 80), "plain");
        CHECK_SAME_TEXT(loaded(orders[i], 100), "plain");
    }
}

#define CALLS_THE_DRIVER ".extern .func __cuda_syscall_cnpv2LaunchDeviceV2();\n"

TEST(image, the_device_runtime_is_skipped_in_any_form_and_a_program_that_names_it_is_not)
{
    const char *runtime = ptx_with(CALLS_THE_DRIVER ".visible .func __cudaCDP2LaunchDeviceV2() { ret; }");
    const char *program =
        ptx_with(CALLS_THE_DRIVER ".extern .func __cudaCDP2LaunchDeviceV2();\n.visible .entry parent() { ret; }");
    struct text own = FAT_BINARY({PTX, 80, 0, text_of(program)});
    CHECK_SAME_TEXT(loaded(joined(own, FAT_BINARY({PTX, 121, 0, text_of(runtime)})), 80), "parent");
    CHECK_SAME_TEXT(loaded(joined(FAT_BINARY({CUBIN, 80, 0, CUBIN_OF(runtime)}), own), 80), "parent");
    CHECK_SAME_TEXT(loaded(CUBIN_OF(runtime, program), 80), "parent");
}

TEST(image, a_size_that_the_packed_bytes_cannot_have_is_damage)
{
    char packed[256];
    struct text ptx = text_of(kernel_named("packed"));
    struct text frame = {packed, ZSTD_compress(packed, sizeof packed, ptx.start, ptx.length, 1)};
    CHECK_SAME_TEXT(loaded(FAT_BINARY({PTX, 80, ZSTD, frame, ptx.length}), 80), "packed");
    CHECK_CONTAINS(loaded(FAT_BINARY({PTX, 80, ZSTD, frame, GIB}), 80), "an entry is damaged");
    /* One literal, which is a whole LZ4 block. */
    CHECK_CONTAINS(loaded(FAT_BINARY({CUBIN, 80, LZ4, text_of("\020x"), GIB}), 80), "an entry is damaged");
}

/* A zstd frame whose blocks each repeat one byte 128 Ki times. */
static struct test_entry bomb(uint32_t bytes)
{
    enum { BLOCK_BYTES = 128 * 1024, REPEATS = 2, LAST = 1 };
    size_t blocks = bytes / BLOCK_BYTES;
    char *frame = test_alloc(6 + 4 * blocks), *next = mempcpy(frame, "\x28\xb5\x2f\xfd\x00\x38", 6);
    for (size_t i = 1; i <= blocks; i++)
        next = mempcpy(next, &(uint32_t){BLOCK_BYTES << 3 | REPEATS | (i == blocks ? LAST : 0)}, 4);
    return (struct test_entry){CUBIN, 80, ZSTD, {frame, next - frame}, bytes};
}

TEST(image, many_entries_share_one_limit_on_what_they_unpack_to)
{
    struct test_entry small = bomb(8 * MIB), large = bomb(GIB);
    CHECK_SAME_TEXT(loaded(FAT_BINARY(small), 80), "");
    CHECK_CONTAINS(loaded(FAT_BINARY(small, large), 80), "unpacks to more than 1 GiB");
}

TEST(image, a_section_that_is_compressed_or_outside_the_file_is_not_there)
{
    for (int damage = 0; damage < 4; damage++) {
        test_case("damage %d", damage);
        struct text file = CUBIN_OF(kernel_named("inside"));
        Elf64_Shdr *names = (Elf64_Shdr *)(file.start + sizeof(Elf64_Ehdr)) + 1, *ptx = names + 1;
        names->sh_flags = damage == 1 ? SHF_COMPRESSED : 0;
        ptx->sh_size += damage == 2;
        ptx->sh_name = damage == 3 ? names->sh_size - 1 : ptx->sh_name;
        CHECK_SAME_TEXT(loaded(file, 80), damage ? "" : "inside");
    }
}

TEST(image, an_option_of_ptxas_has_its_last_value)
{
    static const struct {
        const char *command_line;
        bool skips_optimisation;
    } cases[] = {{"-O0 -O3", false},   {"-O3 -O0", true},          {"-O 0 --opt-level=2", false},
                 {"-O0 -Ofc 0", true}, {"-Ofc max -Ofc 0", false}, {"-g -O4", true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i].command_line);
        struct ptxas_options options = {0};
        ptxas_options_read(&options, text_of(cases[i].command_line));
        CHECK_EQ(options.skips_optimisation, cases[i].skips_optimisation);
    }
}
