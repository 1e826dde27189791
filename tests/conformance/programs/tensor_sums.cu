// Tensor-core products of seeded values whose sums are not exact.
#include "recording.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

enum Kind { HALF, HALF_SUMS, BFLOAT, TF32, FP8, GROUP_HALF, GROUP_FP8, KINDS };
static const char *const names[] = {"mma f16",  "mma f16 into f16", "mma bf16",  "mma tf32",
                                    "mma e4m3", "wgmma f16",        "wgmma e4m3"};

enum { THREADS = 128 };

struct Lane {
    unsigned a[4], b[2];
    float sums[4];
};

#define PRODUCT(text)                                                                                        \
    asm volatile(text                                                                                        \
                 : "+f"(own.sums[0]), "+f"(own.sums[1]), "+f"(own.sums[2]), "+f"(own.sums[3])                \
                 : "r"(own.a[0]), "r"(own.a[1]), "r"(own.a[2]), "r"(own.a[3]), "r"(own.b[0]), "r"(own.b[1]), \
                   "l"(descriptor))
#define MMA(shape, type)                                                                                        \
    PRODUCT("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, " \
            "{%8, %9}, {%0, %1, %2, %3};")
#define WGMMA(shape, type, more)                                                                  \
    PRODUCT("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." shape ".f32." type "." type \
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, %10, 1, 1, 1" more                              \
            "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;")

__global__ void multiply(Kind kind, Lane *lanes)
{
    __shared__ alignas(128) unsigned b[2][32];
    Lane own = lanes[threadIdx.x];
    if (threadIdx.x < 32)
        b[0][threadIdx.x] = own.b[0], b[1][threadIdx.x] = own.b[1];
    asm volatile("fence.proxy.async;");
    __syncthreads();
    uint64_t descriptor = __cvta_generic_to_shared(b) >> 4 | sizeof b[0] >> 4 << 16;
    __half2 pairs[] = {__floats2half2_rn(own.sums[0], own.sums[1]), __floats2half2_rn(own.sums[2], own.sums[3])};
    switch (kind) {
    case HALF: MMA("m16n8k16", "f16"); break;
    case BFLOAT: MMA("m16n8k16", "bf16"); break;
    case TF32: MMA("m16n8k8", "tf32"); break;
    case FP8: MMA("m16n8k32", "e4m3"); break;
    case GROUP_HALF: WGMMA("m64n8k16", "f16", ", 0"); break;
    case GROUP_FP8: WGMMA("m64n8k32", "e4m3", ""); break;
    default:
        asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
            : "+r"(*(unsigned *)&pairs[0]), "+r"(*(unsigned *)&pairs[1])
            : "r"(own.a[0]), "r"(own.a[1]), "r"(own.a[2]), "r"(own.a[3]), "r"(own.b[0]), "r"(own.b[1]));
        for (int i = 0; i < 4; i++)
            own.sums[i] = ((__half *)pairs)[i];
    }
    lanes[threadIdx.x] = own;
}

template <class T> static void fill(Random &random, Lane &lane, float least)
{
    T values[6 * sizeof(unsigned) / sizeof(T)];
    for (T &value : values)
        value = T(random.between(least, 1));
    memcpy(&lane, values, sizeof values);
}

static void record(size_t number)
{
    Random random = {number};
    Kind kind = Kind(number % KINDS);
    float least = number / KINDS % 2 ? 0 : -1;
    std::vector<Lane> lanes(THREADS);
    for (Lane &lane : lanes) {
        (kind == BFLOAT                     ? fill<__nv_bfloat16>
         : kind == TF32                     ? fill<float>
         : kind == FP8 || kind == GROUP_FP8 ? fill<__nv_fp8_e4m3>
                                            : fill<__half>)(random, lane, least);
        for (float &sum : lane.sums)
            sum = random.between(least, 1);
    }
    Lane *results = upload(lanes);
    multiply<<<1, THREADS>>>(kind, results);
    printf("%s, from %g to 1:", names[kind], least);
    for (const Lane &lane : download(results, 32))
        for (float sum : lane.sums)
            printf(" %.9g", sum);
}

int main()
{
    return run_cases(2 * KINDS, record);
}
