/* The forms of asynchronous and bulk copies, mbarriers, tensor maps and clusters. form.h explains the syntax. */
#include "ptx/isa/form.h"

#define COPY "cp.async.ca|cg.$shared.global{.$prefetch}"
#define ORDER "{.release|acquire|relaxed}{.cta|cluster}{.$shared}.b64"
#define ARRIVE "mbarrier.arrive|arrive_drop"

const struct form asynchronous_forms[] = {
    {COPY " [b], [a], c, e?", OP_async_copy, NEEDS(async_copy)},
    {COPY " [b], [a], c, e:pred", OP_async_copy, NEEDS(async_copy), .implies = MOD_ignore_source},
    {COPY ".L2::cache_hint [b], [a], c, e?, policy:b64", OP_async_copy, NEEDS(async_copy)},
    {COPY ".L2::cache_hint [b], [a], c, e:pred, policy:b64", OP_async_copy, NEEDS(async_copy),
     .implies = MOD_ignore_source},
    {"cp.async.commit_group", OP_async_commit, NEEDS(async_copy)},
    {"cp.async.wait_group a", OP_async_wait, NEEDS(async_copy)},
    {"cp.async.wait_all", OP_async_wait, NEEDS(async_copy)},
    {"cp.async.mbarrier.arrive{.noinc}{.$shared}.b64 [a]", OP_async_arrive, NEEDS(async_copy) | NEEDS(mbarrier)},
    {"mbarrier.init{.$shared}.b64 [a], b:u32", OP_mbarrier_init, NEEDS(mbarrier)},
    {"mbarrier.inval{.$shared}.b64 [a]", OP_mbarrier_invalidate, NEEDS(mbarrier)},
    {ARRIVE "{.noComplete}" ORDER " d, [a], b:u32?", OP_mbarrier_arrive, NEEDS(mbarrier)},
    {ARRIVE ".expect_tx" ORDER " d, [a], b:u32", OP_mbarrier_arrive_expect, NEEDS(transaction_counts)},
    {"mbarrier.expect_tx" ORDER " [a], b:u32", OP_mbarrier_expect, NEEDS(transaction_counts)},
    {"mbarrier.complete_tx" ORDER " [a], b:u32", OP_mbarrier_complete, NEEDS(transaction_counts)},
    {"mbarrier.test_wait" ORDER " p, [a], b", OP_mbarrier_test, NEEDS(mbarrier)},
    {"mbarrier.test_wait.parity" ORDER " p, [a], b:u32", OP_mbarrier_test, NEEDS(mbarrier)},
    {"mbarrier.try_wait" ORDER " p, [a], b, c:u32?", OP_mbarrier_test, NEEDS(transaction_counts)},
    {"mbarrier.try_wait.parity" ORDER " p, [a], b:u32, c:u32?", OP_mbarrier_test, NEEDS(transaction_counts)},
    {"mbarrier.pending_count.b64 d:u32, a", OP_mbarrier_pending_count, NEEDS(mbarrier)},
    {0},
};

#define BULK "cp.async.bulk"
#define TO_BARRIER ".mbarrier::complete_tx::bytes"
#define HINT "{.L2::cache_hint}"
#define POLICY ", policy:b64?"
#define TILED ".tensor.1d|2d|3d|4d|5d{.tile}"
#define PIXELS ".tensor.3d|4d|5d"
#define ANY_REDUCTION ".add|min|max|inc|dec|and|or|xor"

// clang-format off
/* From global memory to one CTA's shared memory, and to several CTAs'. */
#define LOADS(words, operands) \
    {BULK words ".$shared.global" TO_BARRIER HINT " " operands POLICY, OP_bulk_copy, NEEDS(bulk_copy)}, \
    {BULK words ".shared::cluster.global.multicast::cluster" TO_BARRIER HINT " " operands ", r:b16" POLICY, \
     OP_bulk_copy, NEEDS(bulk_copy) | NEEDS(clusters)}
#define STORE(words, operands) \
    {BULK words ".global.shared::cta.bulk_group" HINT " " operands POLICY, OP_bulk_copy, NEEDS(bulk_copy)}
#define REDUCTION(words) STORE(".reduce" words, "[a], [b], c:u32")
#define TO_PEER(words) \
    {BULK words ".shared::cluster.shared::cta" TO_BARRIER " [b], [a], c:u32, [e]", OP_bulk_copy, \
     NEEDS(bulk_copy) | NEEDS(clusters), .implies = MOD_to_peer}
#define PREFETCH(words, operands) \
    {BULK ".prefetch" words ".L2.global" HINT " " operands POLICY, OP_prefetch, NEEDS(bulk_copy)}
// clang-format on

const struct form bulk_forms[] = {
    LOADS("", "[b], [a], c, [e]"),
    LOADS(TILED, "[b], [a, x*N], [e]"),
    LOADS(PIXELS ".im2col", "[b], [a, x*N], [e], o*I"),
    STORE("", "[a], [b], c"),
    STORE(TILED, "[a, x*N], [b]"),
    STORE(PIXELS ".im2col_no_offs", "[a, x*N], [b]"),
    STORE(".reduce" ANY_REDUCTION TILED, "[a, x*N], [b]"),
    STORE(".reduce" ANY_REDUCTION PIXELS ".im2col_no_offs", "[a, x*N], [b]"),
    REDUCTION(".add.u32|s32|u64|$float"),
    REDUCTION(".add.noftz.f16|bf16"),
    REDUCTION(".min|max.$word|f16|bf16"),
    REDUCTION(".inc|dec.u32"),
    REDUCTION(".$bool.b32|b64"),
    TO_PEER(""),
    TO_PEER(".reduce.add.u32|s32|u64"),
    TO_PEER(".reduce.min|max.u32|s32"),
    TO_PEER(".reduce.inc|dec.u32"),
    TO_PEER(".reduce.$bool.b32"),
    PREFETCH("", "[a], c"),
    PREFETCH(TILED, "[a, x*N]"),
    PREFETCH(PIXELS ".im2col", "[a, x*N], o*I"),
    {BULK ".commit_group", OP_bulk_commit, NEEDS(bulk_copy)},
    {BULK ".wait_group{.read} a", OP_bulk_wait, NEEDS(bulk_copy)},
    {0},
};

// clang-format off
#define REPLACE(fields, type, operands) \
    {"tensormap.replace.tile." fields "{.global|shared|shared::cta}.b1024." type " [a], " operands, \
     OP_tensor_map_replace, NEEDS(bulk_copy)}
// clang-format on

const struct form tensor_map_forms[] = {
    REPLACE("global_address", "b64", "b"),
    REPLACE("rank|elemtype|interleave_layout|swizzle_mode|fill_mode", "b32", "b"),
    REPLACE("box_dim|global_dim|element_stride", "b32", "b, c"),
    REPLACE("global_stride", "b64", "b:u32, c"),
    {"tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.$scope.sync.aligned [a], [b], c",
     OP_tensor_map_publish, NEEDS(bulk_copy)},
    {0},
};

#define TO_PEERS_BARRIER "{.shared::cluster}" TO_BARRIER

// clang-format off
#define PEER_REDUCTION(words) \
    {"red.async.relaxed.cluster" TO_PEERS_BARRIER words " [a], b, [e]", OP_async_reduce, NEEDS(clusters)}
// clang-format on

const struct form cluster_forms[] = {
    {"mapa{.shared::cluster}.u32|u64 d, a, b:u32", OP_map_to_peer, NEEDS(clusters)},
    {"getctarank{.shared::cluster}.u32|u64 d:u32, a", OP_rank_of_address, NEEDS(clusters)},
    {"barrier.cluster.arrive{.release|relaxed}{.aligned}", OP_cluster_arrive, NEEDS(clusters)},
    {"barrier.cluster.wait{.acquire}{.aligned}", OP_cluster_wait, NEEDS(clusters)},
    {"st.async{.weak|cluster}" TO_PEERS_BARRIER "{.v2|v4}.$word|$float|b32|b64 [a], {b}, [e]", OP_async_store,
     NEEDS(clusters)},
    PEER_REDUCTION(".add.u32|s32|u64"),
    PEER_REDUCTION(".min|max.u32|s32"),
    PEER_REDUCTION(".inc|dec.u32"),
    PEER_REDUCTION(".$bool.b32"),
    {0},
};
