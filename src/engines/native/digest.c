/* A digest is a sum over the words, so the card's threads can add in any order. */
#include "engines/native/digest.h"

#include "exec/launch.h"

#define STEP 0xd1342543de82ef95
#define FIRST_FACTOR 0x9e3779b97f4a7c15
#define SECOND_FACTOR 0xbf58476d1ce4e5b9
#define QUOTED(text) #text
#define IN_PTX(number) QUOTED(number)

enum { THREADS = 256 };
_Static_assert(PAGE_BYTES == 0x200000, "the kernel has this size, and that of its CTAs");

uint64_t digest_on_host(const uint8_t *page)
{
    const uint64_t *words = (const uint64_t *)(const void *)page;
    uint64_t sum = 0;
    for (uint64_t i = 0; i < PAGE_BYTES / sizeof *words; i++) {
        uint64_t value = words[i] + i * sizeof *words * STEP;
        value = (value ^ value >> 32) * FIRST_FACTOR;
        value = (value ^ value >> 32) * SECOND_FACTOR;
        sum += words[i] ? value ^ value >> 32 : 0;
    }
    return sum;
}

// clang-format off
static const char kernel[] =
    ".version 6.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry heddle_digest(.param .u64 pages, .param .u64 digests)\n"
    "{\n"
    "    .reg .pred holds; .reg .b32 index; .reg .b64 entry, place, page, offset, word, value, high, sum;\n"
    "    mov.u32 index, %ctaid.x; mul.wide.u32 entry, index, 8;\n"
    "    ld.param.u64 place, [pages]; add.u64 place, place, entry; ld.global.u64 page, [place];\n"
    "    mov.u32 index, %tid.x; mul.wide.u32 offset, index, 8; mov.u64 sum, 0;\n"
    "next:\n"
    "    add.u64 place, page, offset; ld.global.u64 word, [place];\n"
    "    mad.lo.u64 value, offset, " IN_PTX(STEP) ", word;\n"
    "    shr.u64 high, value, 32; xor.b64 value, value, high; mul.lo.u64 value, value, " IN_PTX(FIRST_FACTOR) ";\n"
    "    shr.u64 high, value, 32; xor.b64 value, value, high; mul.lo.u64 value, value, " IN_PTX(SECOND_FACTOR) ";\n"
    "    shr.u64 high, value, 32; xor.b64 value, value, high;\n"
    "    setp.ne.u64 holds, word, 0; @holds add.u64 sum, sum, value;\n"
    "    add.u64 offset, offset, 2048; setp.lt.u64 holds, offset, 0x200000; @holds bra next;\n"
    "    ld.param.u64 place, [digests]; add.u64 place, place, entry; red.global.add.u64 [place], sum;\n"
    "    ret;\n"
    "}\n";
// clang-format on

bool digest_on_card(struct card *card, uint64_t *pages, size_t count)
{
    size_t bytes = count * sizeof *pages;
    card_address list = card_scratch(card), digests = list + bytes;
    struct card_launch launch = {{(uint32_t)count, 1, 1}, {THREADS, 1, 1}};
    return list && (card->digest_module || card_load(card, kernel, &card->digest_module)) &&
           (card->digest_kernel ||
            CARD_CALL(card, cuModuleGetFunction, &card->digest_kernel, card->digest_module, "heddle_digest")) &&
           CARD_CALL(card, cuMemcpyHtoD, list, pages, bytes) && CARD_CALL(card, cuMemsetD8, digests, 0, bytes) &&
           CARD_CALL(card, cuLaunchKernelEx, &launch, card->digest_kernel, (void *[]){&list, &digests}, NULL) &&
           CARD_CALL(card, cuMemcpyDtoH, pages, digests, bytes);
}
