/* GPGPU-Sim's caches, and the shared memory that comes out of the L1. */
#include "config/import/importer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static const struct direct_option direct[] = {
    {"-gpgpu_l1_latency", "1", "sm.l1.latency"},
    {"-gpgpu_perf_sim_memcpy", "1", "l2.keeps-copies"},
    {"-gpgpu_cache:dl2_texture_only", "0"},
    {"-gpgpu_gmem_skip_L1D", "0"},
    {"-gpgpu_perfect_mem", "0"},
    {"-l2_ideal", "0"},
};

/* A cache as GPGPU-Sim describes it. For "none", all but the option is zero. */
struct cache {
    struct option *option;
    uint64_t size_bytes, line_bytes, ways, mshrs, port_bytes;
    char kind, replacement, writes, write_allocation; /* GPGPU-Sim's letters for these */
};

/* The fields of a cache's description, such as S:4:128:64,L:T:m:L:L,A:512:8,16:0,32. The last three are optional. */
enum cache_field {
    FIELD_KIND,
    FIELD_SETS,
    FIELD_LINE_BYTES,
    FIELD_WAYS,
    FIELD_REPLACEMENT,
    FIELD_WRITES,
    FIELD_ALLOCATION,
    FIELD_WRITE_ALLOCATION,
    FIELD_SET_INDEX,
    FIELD_MSHR_KIND,
    FIELD_MSHRS,
    FIELD_MSHR_MERGES,
    FIELD_MISS_QUEUE,
    FIELD_RESULT_QUEUE,
    FIELD_PORT_BYTES,
    CACHE_FIELDS
};

/* Reads one field, which is either a letter, given as a capital, or a number of at most six digits. */
static bool parse_field(enum cache_field field, struct text text, uint64_t *value)
{
    bool is_letter = field == FIELD_KIND || (field >= FIELD_REPLACEMENT && field <= FIELD_MSHR_KIND);
    if (is_letter) {
        *value = (uint64_t)toupper((unsigned char)text.start[0]);
        return text.length == 1 && isalpha((unsigned char)text.start[0]);
    }
    *value = strtoull(text.start, NULL, 10);
    return text.length >= 1 && text.length <= 6 && strspn(text.start, "0123456789") == text.length;
}

static bool parse_fields(const char *description, uint64_t fields[CACHE_FIELDS])
{
    enum cache_field field = 0;
    for (const char *at = description; *at; field++) {
        struct text text = {.start = at, .length = strcspn(at, ":,")};
        if (field == CACHE_FIELDS || !parse_field(field, text, &fields[field]))
            return false;
        at += text.length;
        if (*at)
            at++;
    }
    return field >= FIELD_MISS_QUEUE;
}

static struct cache take_cache(struct importer *importer, const char *name)
{
    struct option *option = option_take(importer, name, "none");
    if (strcasecmp(option->value, "none") == 0)
        return (struct cache){.option = option};
    uint64_t fields[CACHE_FIELDS] = {0};
    if (!parse_fields(option->value, fields))
        option_refuse(importer, option, "\"none\", or a cache such as S:4:128:64,L:T:m:L:L,A:512:8,16:0,32");
    return (struct cache){.option = option,
                          .size_bytes = fields[FIELD_SETS] * fields[FIELD_LINE_BYTES] * fields[FIELD_WAYS],
                          .line_bytes = fields[FIELD_LINE_BYTES],
                          .ways = fields[FIELD_WAYS],
                          .mshrs = fields[FIELD_MSHRS],
                          .port_bytes = fields[FIELD_PORT_BYTES] ? fields[FIELD_PORT_BYTES] : fields[FIELD_LINE_BYTES],
                          .kind = (char)fields[FIELD_KIND],
                          .replacement = (char)fields[FIELD_REPLACEMENT],
                          .writes = (char)fields[FIELD_WRITES],
                          .write_allocation = (char)fields[FIELD_WRITE_ALLOCATION]};
}

/* Carries over what the L1 and the L2 have in common, to the parameters of `element`. */
static void carry_data_cache(struct importer *importer, const struct cache *cache, const char *element)
{
    carry_number(importer, cache->option, import_format(importer, "%s.miss-queue", element), cache->mshrs);
    carry_name(importer, cache->option, import_format(importer, "%s.replacement", element),
               (char[]){cache->replacement, 0}, "L=lru F=fifo");
    if (cache->kind != 'S' || cache->line_bytes != LINE_BYTES)
        note_loss(importer, cache->option, "a line is four sectors of %d bytes", SECTOR_BYTES);
    note_loss(importer, cache->option,
              "its allocation policy, set index, MSHR merging and queues are not carried over");
}

/* Whether so many ways divide what each carve-out leaves of the L1, so that all its sets are alike. */
static bool ways_fit(const struct sm_config *sm, uint64_t ways)
{
    for (size_t i = 0; i < sm->shared.carve_outs.count; i++) {
        uint64_t shared_bytes = sm->shared.carve_outs.bytes[i];
        if (shared_bytes <= sm->l1.size_bytes && (sm->l1.size_bytes - shared_bytes) / LINE_BYTES % ways != 0)
            return false;
    }
    return true;
}

/* The most ways, up to those given, that fit. GPGPU-Sim's adaptive cache keeps its sets and gains ways when shared
 * memory shrinks, but Heddle's keeps its ways. */
static uint64_t ways_that_fit(const struct sm_config *sm, uint64_t ways)
{
    ways = MIN(ways, parameter_at(text_of("sm.l1.ways"))->most);
    while (ways > 1 && !ways_fit(sm, ways))
        ways--;
    return ways;
}

/* Imports the sizes that shared memory can take. Before GPGPU-Sim had this option they were the architecture's, as the
 * base's are. */
static void import_carve_outs(struct importer *importer)
{
    static const char name[] = "-gpgpu_shmem_option";
    if (!option_find(importer, name))
        return;
    struct option *option = option_take(importer, name, "");
    uint64_t sizes[COUNT_OF(importer->hardware->sm.shared.carve_outs.bytes)] = {0};
    size_t count = option_numbers(importer, option, sizes, 1, COUNT_OF(sizes));
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = import_format(importer, "%s%s%" PRIu64 " KiB", list, i ? "," : "", sizes[i]);
    carry_text(importer, option, "sm.shared.carve-outs", list);
}

static void import_shared_memory(struct importer *importer, const struct cache *l1)
{
    struct option *shared = option_take(importer, "-gpgpu_shmem_size", "16384");
    uint64_t shared_bytes = option_number(importer, shared);
    uint64_t size_bytes = l1->size_bytes + shared_bytes;
    bool is_adaptive = option_take_flag(importer, "-gpgpu_adaptive_cache_config");
    if (is_adaptive && !l1->size_bytes)
        note_loss(importer, option_find(importer, "-gpgpu_adaptive_cache_config"), "there is no L1 to adapt");
    if (!is_adaptive || !l1->size_bytes) {
        carry_number(importer, l1->option, "sm.l1.size", size_bytes);
        carry_text(importer, shared, "sm.shared.carve-outs", import_format(importer, "%" PRIu64, shared_bytes));
        return;
    }
    struct option *unified = option_take(importer, "-gpgpu_unified_l1d_size", "0");
    uint64_t unified_bytes = option_number(importer, unified) * KIB;
    carry_number(importer, unified, "sm.l1.size", unified_bytes ? unified_bytes : size_bytes);
    import_carve_outs(importer);
    if (hardware_max_carve_out(&importer->hardware->sm) != shared_bytes)
        note_loss(importer, shared, "the limit is the largest of sm.shared.carve-outs");
}

static void import_l1(struct importer *importer)
{
    struct cache l1 = take_cache(importer, "-gpgpu_cache:dl1");
    import_shared_memory(importer, &l1);
    if (!l1.size_bytes)
        return;
    uint64_t ways = ways_that_fit(&importer->hardware->sm, l1.ways);
    carry_number(importer, l1.option, "sm.l1.ways", ways);
    if (ways != l1.ways)
        note_loss(importer, l1.option, "sm.l1.ways is %" PRIu64, ways);
    carry_number(importer, l1.option, "sm.l1.write-allocate", l1.write_allocation != 'N');
    if (l1.writes != 'T')
        note_loss(importer, l1.option, "the L1 writes through");
    carry_data_cache(importer, &l1, "sm.l1");
}

static void import_l2(struct importer *importer)
{
    const struct hardware *hardware = importer->hardware;
    struct option *parts = option_take(importer, "-gpgpu_n_sub_partition_per_mchannel", "1");
    carry_number(importer, parts, "l2.slices", hardware->dram.channels * option_number(importer, parts));
    carry_number(importer, parts, "l2.partitions", 1);
    struct option *latency = option_take(importer, "-gpgpu_l2_rop_latency", "85");
    carry_number(importer, latency, "l2.latency",
                 from_sm_cycles(importer, option_number(importer, latency), hardware->l2.hertz));

    static const char name[] = "-gpgpu_cache:dl2";
    if (!option_find(importer, name))
        return;
    struct cache l2 = take_cache(importer, name);
    if (!l2.size_bytes) {
        note_loss(importer, l2.option, "Heddle needs an L2, so the base's stays");
        return;
    }
    carry_number(importer, l2.option, "l2.size",
                 MIN(l2.size_bytes, UINT64_MAX / hardware->l2.slices) * hardware->l2.slices);
    carry_number(importer, l2.option, "l2.ways", l2.ways);
    carry_number(importer, l2.option, "l2.width", l2.port_bytes);
    carry_number(importer, l2.option, "l2.write-width", 0);
    carry_name(importer, l2.option, "l2.writes", (char[]){l2.writes, ':', l2.write_allocation, 0},
               "B:L=write-back B:F=fetch-on-write B:W=fetch-on-write T:L=write-through T:N=write-around");
    carry_data_cache(importer, &l2, "l2");
}

/* Imports the instruction cache or the constant cache, whose size is the parameter at `path`. */
static void import_read_only_cache(struct importer *importer, const char *name, const char *path)
{
    static const char perfect[] = "-gpgpu_perfect_inst_const_cache";
    if (option_take_flag(importer, perfect)) {
        carry_number(importer, option_find(importer, perfect), path, 0);
    } else if (option_find(importer, name)) {
        struct cache cache = take_cache(importer, name);
        carry_number(importer, cache.option, path, cache.size_bytes);
        note_loss(importer, cache.option, "only its size is carried over");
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
