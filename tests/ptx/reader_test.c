/* The readers of PTX and of fat binaries, on good, bad and randomly damaged input. */
#include "protocol/fat_binary.h"
#include "ptx/compile/compile.h"
#include "ptx/image/image.h"
#include "ptx/test_target.h"
#include "support/rig.h"

#include <lz4.h>
#include <zstd.h>

/* Loads an image and compiles all its kernels. Gives the target of its first unit, or 0. */
static unsigned try_image(struct text image, unsigned capability, struct error *error)
{
    struct module module = {0};
    bool usable = image_load(&module, "test.ptx", image, capability, error) && module.units.count;
    FOR_EACH_ITEM(function, &module.functions)
        if (usable && (*function)->is_kernel) {
            struct kernel *kernel = kernel_compile(&module, *function, test_target(capability), error);
            usable = kernel;
            kernel_free(kernel);
        }
    unsigned target = usable ? module.units.items[0]->target : 0;
    module_free(&module);
    return target;
}

TEST(ptx_reader, an_error_names_file_line_and_column)
{
    static const char *const cases[][2] = {
        {"  addd.s32 %r0, %r0, 1;", "test.ptx:2:3: unsupported instruction \"addd.s32\"; did you mean \"add\"?"},
        {"add.lo.s32 %r0, %r0, 1;", "test.ptx:2:1: unsupported instruction \"add.lo.s32\": add takes no .lo here"},
        {"mul.s32 %r0, %r0, 1;", "a qualifier or a type is missing"},
        {"\nadd.s32 %r0, %r99, 1;", "test.ptx:3:14: \"%r99\" is not declared"},
        {"add.s32 %r0, %d0, 1;", "test.ptx:2:14: add.s32: %d0 is .b64, but this operand is .s32"},
        {"add.s32 %r0, %r0;", "expected 3 operands, not 2"},
        {"add.s32 5, %r0, 1;", "test.ptx:2:9: add.s32: expected a register"},
        {"add.s32 %r0, %r0, 1\nret;", "test.ptx:3:1: expected \";\", not \"ret\""},
        {"bra NOWHERE;", "test.ptx:2:5: there is no label \"NOWHERE\""},
        {"L: L: ret;", "test.ptx:2:4: \"L\" is declared twice"},
        {"@%r0 ret;", "\"%r0\" is not a predicate register"},
        {"ld.global.v4.b32 {%r0, %r1}, [%in];", "expected a vector of 4"},
        {"ld.global.b32 %r0, %in;", "expected an address in brackets"},
        {"mov.u32 %r0, 1 / 0;", "division by zero"},
        {"mov.u32 %r0, 99999999999999999999;", "at most 64 bits"},
        {"/* open", "test.ptx:2:1: this comment never ends"},
        {"{", "is never closed"},
        {".local .b8 big[600000]; st.local.u8 [big], 1;", "bytes of local memory"},
        {"redux.sync.add.u32 %r0, %r0, -1;",
         "\"redux.sync.add.u32\" needs compute capability 8.0, and this GPU has 7.0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        test_case("%s", cases[i][0]);
        CHECK(!try_image(text_of(kernel_text("", cases[i][0])), 70, &error));
        CHECK_CONTAINS(error.message, cases[i][1]);
    }
}

TEST(ptx_reader, takes_a_byte_order_mark_and_windows_line_ends)
{
    struct error error;
    const char *text = "\xef\xbb\xbf.version 7.0\r\n.target sm_70\r\n// note\r\n.entry k()\r\n{\r\n  oops;\r\n}\r\n";
    CHECK(!try_image(text_of(text), 70, &error));
    CHECK_CONTAINS(error.message, "test.ptx:6:3: unsupported instruction \"oops\"");
}

TEST(ptx_reader, deep_nesting_is_refused_before_it_overflows_the_stack)
{
    enum { DEPTH = 100000 };
    char *nest = memset(test_alloc(DEPTH), '(', DEPTH);
    struct error error;
    CHECK(!try_image(text_of(kernel_text("", test_format("mov.u32 %%r0, %s1;", nest))), 70, &error));
    CHECK_CONTAINS(error.message, "nested more than");
}

enum packing { PLAIN = 0, LZ4 = 0x2000, ZSTD = 0x8000 };

/* Builds the layout that nvcc writes, with a PTX entry for each target. */
static struct text fat_binary(enum packing packing, const unsigned *targets, size_t count)
{
    enum { ENTRY_HEADER = 80, PAYLOAD = 256 };
    size_t size = sizeof(struct fat_binary_header) + count * (ENTRY_HEADER + PAYLOAD);
    char *image = test_alloc(size);
    memcpy(image, &(struct fat_binary_header){FAT_BINARY_MAGIC, 1, 16, size - 16}, 16);
    for (size_t i = 0; i < count; i++) {
        char *entry = image + 16 + i * (ENTRY_HEADER + PAYLOAD), *payload = entry + ENTRY_HEADER;
        const char *ptx = test_format(".version 8.0\n.target sm_%u\n.entry k() { ret; }\n", targets[i]);
        uint32_t length = (uint32_t)strlen(ptx) + 1, packed = 0;
        if (packing == PLAIN)
            memcpy(payload, ptx, length);
        else
            packed = (uint32_t)(packing == ZSTD ? ZSTD_compress(payload, PAYLOAD, ptx, length, 1)
                                                : (size_t)LZ4_compress_default(ptx, payload, (int)length, PAYLOAD));
        memcpy(entry,
               (uint32_t[]){1, ENTRY_HEADER, PAYLOAD, 0, packed, 0, 0, targets[i], 0, 0, packing, 0, 0, 0, length}, 60);
    }
    return (struct text){image, size};
}

TEST(fat_binary, gives_the_highest_target_that_the_gpu_has_or_else_the_lowest)
{
    static const unsigned targets[] = {90, 75, 80}, choices[][2] = {{70, 75}, {75, 75}, {86, 80}, {90, 90}};
    static const enum packing packings[] = {PLAIN, LZ4, ZSTD};
    struct error error;
    for (size_t packing = 0; packing < COUNT_OF(packings); packing++)
        for (size_t i = 0; i < COUNT_OF(choices); i++)
            CHECK_EQ(try_image(fat_binary(packings[packing], targets, 3), choices[i][0], &error), choices[i][1]);
}

/* The copy is exactly as long as its text, so that a sanitizer sees any read past it. */
static size_t count_refusals(struct text original, int rounds)
{
    size_t refused = 0;
    for (int round = 0; round < rounds; round++) {
        size_t length = round % 4 ? original.length : 1 + test_random() % original.length;
        char *damaged = memcpy(test_alloc(length - 1), original.start, length);
        for (uint64_t changes = 1 + test_random() % 3; changes--;)
            damaged[test_random() % length] =
                (char)(test_random() % 2 ? test_random() : (uint64_t)original.start[test_random() % length]);
        struct error error = {""};
        if (!try_image((struct text){damaged, length}, 90, &error) && error.message[0]) {
            CHECK_CONTAINS(error.message, "test.ptx");
            refused++;
        }
    }
    return refused;
}

TEST(fat_binary, damage_gives_an_error_and_never_a_crash)
{
    CHECK(count_refusals(fat_binary(ZSTD, (unsigned[]){80}, 1), 1500) > 300);
    CHECK(count_refusals(fat_binary(LZ4, (unsigned[]){80}, 1), 1500) > 300);
}

TEST(ptx_reader, damage_gives_an_error_and_never_a_crash)
{
    const char *ptx = kernel_text(".global .u32 table[2][2] = {{1, 2}, {3}}; .global .u64 at = generic(table) + 4; "
                                  ".func (.reg .b32 y) f(.param .b32 x) { ld.param.b32 y, [x]; ret; }",
                                  ".shared .align 8 .b8 s[64]; .reg .v2 .f32 v; T: .branchtargets A, B; brx.idx %i, T; "
                                  "A: call (%r1), f, (7); B: ld.shared.v2.f32 v, [s+8]; @!%p0 st.f32 [%out], v.y; "
                                  "shfl.sync.up.b32 %r1|%p1, %r1, 1, 0, -1; .loc 1 2 3\n mov.b64 {%r1, _}, at;");
    struct error error;
    CHECK_THAT(try_image(text_of(ptx), 90, &error), "%s", error.message);
    CHECK(count_refusals(text_of(ptx), 3000) > 2000);
}
