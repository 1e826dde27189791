/* GPGPU-Sim's caches, and the shared memory that comes out of the L1. */
#include "config/import/internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

static const struct direct_option direct[] = {
    {"-gpgpu_l1_latency", "1", "sm.l1.latency"},
    {"-gpgpu_perf_sim_memcpy", "1", "l2.keeps-copies"},
    {"-gpgpu_cache:dl2_texture_only", "0"},
    {"-gpgpu_gmem_skip_L1D", "0"},
    {"-gpgpu_perfect_mem", "0"},
    {"-l2_ideal", "0"},
};

/* All zero for "none". */
struct cache {
    struct option *option;
    uint64_t size_bytes, line_bytes, ways, mshrs, port_bytes;
    char kind, replacement, writes, write_allocation;
};

static struct cache take_cache(struct importer *importer, const char *name)
{
    struct cache cache = {take(importer, name, "none")};
    if (strcasecmp(cache.option->value, "none") == 0)
        return cache;
    /* The letters are at fixed places among the fields, and the rest are a list of numbers. */
    static const char shape[] = "L999LLLLLL99999";
    char letters[sizeof shape] = "";
    struct option rest = *cache.option;
    struct error numbers = {""};
    const char *at = cache.option->value;
    for (size_t i = 0; *at; i++) {
        size_t length = strcspn(at, ":,");
        if (i == strlen(shape) || (shape[i] == 'L' ? length != 1 || !isalpha((unsigned char)*at)
                                                   : !length || length > 6 || strspn(at, "0123456789") != length))
            break;
        letters[i] = (char)toupper((unsigned char)*at);
        if (shape[i] == '9')
            error_append(&numbers, "%s%.*s", numbers.message[0] ? "," : "", (int)length, at);
        at += length + (at[length] != '\0');
    }
    if (*at || strlen(letters) < strlen("L999LLLLLL99"))
        option_refuse(importer, cache.option, "\"none\", or a cache such as S:4:128:64,L:T:m:L:L,A:512:8,16:0,32");
    uint64_t figures[8] = {0};
    rest.value = numbers.message;
    numbers_of(importer, &rest, figures, 5, COUNT_OF(figures));
    return (struct cache){.option = cache.option,
                          .size_bytes = figures[0] * figures[1] * figures[2],
                          .line_bytes = figures[1],
                          .ways = figures[2],
                          .mshrs = figures[3],
                          .port_bytes = figures[7] ? figures[7] : figures[1],
                          .kind = letters[0],
                          .replacement = letters[4],
                          .writes = letters[5],
                          .write_allocation = letters[7]};
}

static void carry_data_cache(struct importer *importer, const struct cache *cache, const char *element)
{
    carry(importer, cache->option, import_format(importer, "%s.miss-queue", element), cache->mshrs);
    carry_name(importer, cache->option, import_format(importer, "%s.replacement", element),
               (char[]){cache->replacement, 0}, "L=lru F=fifo");
    if (cache->kind != 'S' || cache->line_bytes != LINE_BYTES)
        lose(importer, cache->option, "a line is four sectors of %d bytes", SECTOR_BYTES);
    lose(importer, cache->option, "its allocation policy, set index, MSHR merging and queues are not carried over");
}

/* An adaptive cache keeps its sets and gains ways, and Heddle's keeps its ways. They should divide what is left beside
 * each carve-out, so that all sets are alike. */
static uint64_t ways_that_fit(const struct sm_config *sm, uint64_t ways)
{
    for (ways = MIN(ways, parameter_find(text_of("sm.l1.ways"))->most); ways > 1; ways--) {
        bool fits = true;
        for (size_t i = 0; i < sm->shared.carve_outs.count && sm->shared.carve_outs.bytes[i] <= sm->l1.size_bytes; i++)
            fits &= (sm->l1.size_bytes - sm->shared.carve_outs.bytes[i]) / LINE_BYTES % ways == 0;
        if (fits)
            break;
    }
    return ways;
}

static bool take_flag(struct importer *importer, const char *name)
{
    const struct option *flag = take(importer, name, "0");
    return !flag->value[0] || number_of(importer, flag);
}

static void import_shared_memory(struct importer *importer, const struct cache *l1)
{
    struct option *shared = take(importer, "-gpgpu_shmem_size", "16384");
    uint64_t shared_bytes = number_of(importer, shared), size_bytes = l1->size_bytes + shared_bytes;
    bool is_adaptive = take_flag(importer, "-gpgpu_adaptive_cache_config");
    if (is_adaptive && !l1->size_bytes)
        lose(importer, option_find(importer, "-gpgpu_adaptive_cache_config"), "there is no L1 to adapt");
    if (!is_adaptive || !l1->size_bytes) {
        carry(importer, l1->option, "sm.l1.size", size_bytes);
        carry_text(importer, shared, "sm.shared.carve-outs", import_format(importer, "%" PRIu64, shared_bytes));
        return;
    }
    struct option *unified = take(importer, "-gpgpu_unified_l1d_size", "0");
    carry(importer, unified, "sm.l1.size", number_of(importer, unified) * KIB ?: size_bytes);
    /* Before this option came, the choices were the architecture's, as are the base's. */
    if (option_find(importer, "-gpgpu_shmem_option")) {
        struct option *choices = take(importer, "-gpgpu_shmem_option", "");
        uint64_t sizes[COUNT_OF(importer->hardware->sm.shared.carve_outs.bytes)] = {0};
        struct error list = {""};
        for (size_t i = 0, count = numbers_of(importer, choices, sizes, 1, COUNT_OF(sizes)); i < count; i++)
            error_append(&list, "%s%" PRIu64 " KiB", i ? "," : "", sizes[i]);
        carry_text(importer, choices, "sm.shared.carve-outs", list.message);
    }
    if (hardware_max_carve_out(&importer->hardware->sm) != shared_bytes)
        lose(importer, shared, "the limit is the largest of sm.shared.carve-outs");
}

static void import_l1(struct importer *importer)
{
    struct cache l1 = take_cache(importer, "-gpgpu_cache:dl1");
    import_shared_memory(importer, &l1);
    if (!l1.size_bytes)
        return;
    uint64_t ways = ways_that_fit(&importer->hardware->sm, l1.ways);
    carry(importer, l1.option, "sm.l1.ways", ways);
    if (ways != l1.ways)
        lose(importer, l1.option, "sm.l1.ways is %" PRIu64, ways);
    carry(importer, l1.option, "sm.l1.write-allocate", l1.write_allocation != 'N');
    if (l1.writes != 'T')
        lose(importer, l1.option, "the L1 writes through");
    carry_data_cache(importer, &l1, "sm.l1");
}

static void import_l2(struct importer *importer)
{
    const struct hardware *hardware = importer->hardware;
    struct option *parts = take(importer, "-gpgpu_n_sub_partition_per_mchannel", "1");
    carry(importer, parts, "l2.slices", hardware->dram.channels * number_of(importer, parts));
    carry(importer, parts, "l2.partitions", 1);
    struct option *latency = take(importer, "-gpgpu_l2_rop_latency", "85");
    carry(importer, latency, "l2.latency", from_sm_cycles(importer, number_of(importer, latency), hardware->l2.hertz));

    static const char name[] = "-gpgpu_cache:dl2";
    if (!option_find(importer, name))
        return;
    struct cache l2 = take_cache(importer, name);
    if (!l2.size_bytes) {
        lose(importer, l2.option, "Heddle needs an L2, so the base's stays");
        return;
    }
    carry(importer, l2.option, "l2.size", MIN(l2.size_bytes, UINT64_MAX / hardware->l2.slices) * hardware->l2.slices);
    carry(importer, l2.option, "l2.ways", l2.ways);
    carry(importer, l2.option, "l2.width", l2.port_bytes);
    carry(importer, l2.option, "l2.write-width", 0);
    carry_name(importer, l2.option, "l2.writes", (char[]){l2.writes, ':', l2.write_allocation, 0},
               "B:L=write-back B:F=fetch-on-write B:W=fetch-on-write T:L=write-through T:N=write-around");
    carry_data_cache(importer, &l2, "l2");
}

static void import_read_only_cache(struct importer *importer, const char *name, const char *path)
{
    static const char perfect[] = "-gpgpu_perfect_inst_const_cache";
    if (take_flag(importer, perfect)) {
        carry(importer, option_find(importer, perfect), path, 0);
    } else if (option_find(importer, name)) {
        struct cache cache = take_cache(importer, name);
        carry(importer, cache.option, path, cache.size_bytes);
        lose(importer, cache.option, "only its size is carried over");
    }
}

void import_caches(struct importer *importer)
{
    carry_directly(importer, direct, COUNT_OF(direct));
    import_l1(importer);
    import_l2(importer);
    import_read_only_cache(importer, "-gpgpu_cache:il1", "sm.instruction-cache.size");
    import_read_only_cache(importer, "-gpgpu_const_cache:l1", "sm.constant-cache.size");
}
