/* A request says which instruction, of which warp and SM, it is for. */
#include "gpu/gpu.h"
#include "gpu/l2/l2.h"
#include "support/rig.h"

enum { SMS = 3, WARPS = 2, LOADS = 4 };

/* Watches the requests that arrive at the L2's slices. */
struct watcher {
    struct observer observer;
    struct access_origin seen[SMS][WARPS][LOADS]; /* by the line that was read */
    bool has_seen[SMS][WARPS][LOADS];
};

/* This follows the edge at which the network has put a request in its slice's port. */
static void on_edge(struct observer *observer, const struct clock_domain *domains, size_t index)
{
    (void)index;
    struct watcher *watcher = (struct watcher *)observer;
    FOR_EACH_ITEM(model, &domains[DOMAIN_L2].models) {
        const struct memory_request *request = (const void *)((const struct l2_slice *)*model)->from_network.first;
        for (; request; request = request_next(request)) {
            uint64_t line = request->access.line % (PAGE_BYTES / LINE_BYTES);
            if (request->access.kind != REQUEST_READ)
                continue;
            watcher->seen[line / LOADS / WARPS % SMS][line / LOADS % WARPS][line % LOADS] = request->access.origin;
            watcher->has_seen[line / LOADS / WARPS % SMS][line / LOADS % WARPS][line % LOADS] = true;
        }
    }
}

/* Each warp reads four lines of its own, each with another hint. The CTAs take the SMs in turn. */
TEST(origin, of_a_request_has_its_sm_its_warp_its_pc_and_its_cache_hint)
{
    static const enum cache_hint hints[LOADS] = {HINT_NONE, HINT_EVICT_FIRST, HINT_EVICT_LAST, HINT_NO_ALLOCATE};
    static const char body[] =
        "shr.u32 %r3, %i, 5; mad.wide.u32 %d0, %r3, 512, %in;"
        "ld.global.cg.u32 %r4, [%d0]; ld.global.cs.u32 %r5, [%d0+128];"
        "ld.global.L1::evict_last.u32 %r6, [%d0+256]; ld.global.L1::no_allocate.u32 %r7, [%d0+384];"
        "add.u32 %r4, %r4, %r5; add.u32 %r6, %r6, %r7; add.u32 %r4, %r4, %r6; st.global.u32 [%mine], %r4;";
    struct watcher *watcher = test_alloc(sizeof *watcher);
    watcher->observer.on_edge = on_edge;
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    gpu_observe(timing_models(rig->simulator->timing), &watcher->observer);
    uint64_t in = rig_buffer(rig, PAGE_BYTES).address, out = rig_buffer(rig, 4096).address;
    CHECK_EQ(in % PAGE_BYTES, 0);
    CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(SMS, WARPS * WARP_SIZE), out, in));
    for (unsigned sm = 0; sm < SMS; sm++)
        for (unsigned warp = 0; warp < WARPS; warp++)
            for (unsigned load = 0; load < LOADS; load++) {
                test_case("SM %u, warp %u, load %u", sm, warp, load);
                const struct access_origin *origin = &watcher->seen[sm][warp][load];
                CHECK(watcher->has_seen[sm][warp][load]);
                CHECK(origin->sm == sm && origin->warp == warp && origin->requester == BY_WARP);
                CHECK_EQ(origin->hint, hints[load]);
                CHECK_EQ(origin->pc, watcher->seen[0][0][load].pc);
                CHECK(origin->pc != watcher->seen[sm][warp][(load + 1) % LOADS].pc);
                CHECK(load > 0 || origin->bypasses_l1);
            }
}
