// Seeded tensor maps: a box goes into shared memory and, unless it is im2col's, out again to another place.
#include "recording.cuh"

enum { SHARED_BYTES = 32768, TENSOR_BYTES = 1 << 18, MOST_TRIES = 200 };

struct Job {
    int rank, is_im2col, bytes, reduces;
    int from[5], to[5];
    unsigned short offsets[3];
};

#define LOAD(kind, coordinates, more)                                                                                  \
    asm volatile("cp.async.bulk.tensor." kind ".mbarrier::complete_tx::bytes [%0], [%1, {" coordinates "}], [%2]" more \
                 ";" ::"r"(box),                                                                                       \
                 "l"(&map), "r"(barrier), "r"(job.from[0]), "r"(job.from[1]), "r"(job.from[2]), "r"(job.from[3]),      \
                 "r"(job.from[4]), "h"(job.offsets[0]), "h"(job.offsets[1]), "h"(job.offsets[2])                       \
                 : "memory")
#define STORE(opcode, coordinates)                                                                                  \
    asm volatile(opcode ".bulk_group [%1, {" coordinates "}], [%0];" ::"r"(box), "l"(&map), "r"(0), "r"(job.to[0]), \
                 "r"(job.to[1]), "r"(job.to[2]), "r"(job.to[3]), "r"(job.to[4])                                     \
                 : "memory")
#define FOR_EACH_RANK(X)   \
    X(1, "%3")             \
    X(2, "%3, %4")         \
    X(3, "%3, %4, %5")     \
    X(4, "%3, %4, %5, %6") \
    X(5, "%3, %4, %5, %6, %7")

// The last word of `seen` says whether just the expected bytes came.
__global__ void copy_box(const __grid_constant__ CUtensorMap map, Job job, unsigned *seen)
{
    __shared__ alignas(1024) unsigned words[SHARED_BYTES / 4];
    __shared__ uint64_t state;
    unsigned box = __cvta_generic_to_shared(words), barrier = __cvta_generic_to_shared(&state), has_come = 0;
    for (int i = threadIdx.x; i < SHARED_BYTES / 4; i += blockDim.x)
        words[i] = 0;
    asm volatile("fence.proxy.async;");
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                     "r"(job.bytes));
#define X(axes, coordinates)                \
    if (job.rank == axes && !job.is_im2col) \
        LOAD(#axes "d.shared::cluster.global.tile", coordinates, "");
        FOR_EACH_RANK(X)
#undef X
        if (job.is_im2col && job.rank == 3)
            LOAD("3d.shared::cluster.global.im2col", "%3, %4, %5", ", {%8}");
        if (job.is_im2col && job.rank == 4)
            LOAD("4d.shared::cluster.global.im2col", "%3, %4, %5, %6", ", {%8, %9}");
        if (job.is_im2col && job.rank == 5)
            LOAD("5d.shared::cluster.global.im2col", "%3, %4, %5, %6, %7", ", {%8, %9, %10}");
        for (int tries = 0; tries < MOST_TRIES && !has_come; tries++)
            asm volatile("{ .reg .pred p; nanosleep.u32 1000; mbarrier.test_wait.parity.shared.b64 p, [%1], 0;"
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(has_come)
                         : "r"(barrier)
                         : "memory");
#define X(axes, coordinates)                                                                 \
    if (job.rank == axes && !job.is_im2col && job.reduces)                                   \
        STORE("cp.reduce.async.bulk.tensor." #axes "d.global.shared::cta.add", coordinates); \
    else if (job.rank == axes && !job.is_im2col)                                             \
        STORE("cp.async.bulk.tensor." #axes "d.global.shared::cta", coordinates);
        FOR_EACH_RANK(X)
#undef X
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
        seen[SHARED_BYTES / 4] = has_come;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < SHARED_BYTES / 4; i += blockDim.x)
        seen[i] = words[i];
}

static const struct {
    const char *name;
    unsigned bytes;
    bool is_float, adds;
} types[] = {{"u8", 1},
             {"u16", 2},
             {"u32", 4, false, true},
             {"s32", 4, false, true},
             {"u64", 8, false, true},
             {"s64", 8},
             {"f16", 2, true, true},
             {"f32", 4, true, true},
             {"f64", 8, true},
             {"bf16", 2, true, true},
             {"f32.ftz", 4, true, true},
             {"tf32", 4, true},
             {"tf32.ftz", 4, true}};

static void record(size_t number)
{
    Random random = {number};
    std::vector<unsigned> words(TENSOR_BYTES / 4);
    for (unsigned &word : words)
        word = random.next();
    unsigned *tensor = upload(words), *seen = upload(std::vector<unsigned>(SHARED_BYTES / 4 + 1));
    unsigned type = number % std::size(types), chunk = 16 / types[type].bytes, swizzle = random.below(4);
    Job job = {1 + random.below(5)};
    job.is_im2col = job.rank > 2 && random.below(2);
    job.reduces = !job.is_im2col && types[type].adds && random.below(2);
    auto fill = CUtensorMapFloatOOBfill(types[type].is_float && random.below(2));
    cuuint64_t sizes[5] = {chunk * (2 + random.below(8)) - random.below(2)}, strides[5] = {160};
    cuuint32_t box[5] = {chunk * (swizzle && random.below(4) ? 1 << swizzle : 1 + random.below(2))}, steps[5] = {1};
    int lower[3] = {}, upper[3] = {}, pixels = 1 + random.below(40), rows = 1;
    job.from[0] = int(chunk) * (random.below(3) - !job.is_im2col);
    job.to[0] = int(chunk) * random.below(3);
    for (int axis = 1; axis < job.rank; axis++) {
        sizes[axis] = 3 + random.below(4);
        strides[axis] = strides[axis - 1] * sizes[axis];
        box[axis] = 1 + random.below(job.rank < 4 ? 12 : 3);
        steps[axis] = 1 + (random.below(4) == 0 && !(job.is_im2col && axis == job.rank - 1));
        job.from[axis] = random.below(4) - 1;
        job.to[axis] = random.below(3);
        rows *= (box[axis] + steps[axis] - 1) / steps[axis];
        if (job.is_im2col && axis < job.rank - 1) {
            lower[axis - 1] = -random.below(2);
            upper[axis - 1] = -random.below(2);
            job.from[axis] = lower[axis - 1] + random.below(2);
            job.offsets[axis - 1] = random.below(3);
        } else if (job.is_im2col) {
            job.from[axis] = random.below(2);
        }
    }
    job.bytes = box[0] * types[type].bytes * (job.is_im2col ? pixels : rows);
    printf("%zu %s %dd %s, swizzle %u, rows of %u%s:", number, types[type].name, job.rank,
           job.is_im2col ? "im2col"
           : job.reduces ? "added"
                         : "tile",
           swizzle, box[0] * types[type].bytes, fill ? ", NaNs" : "");
    CUtensorMap map;
    CUresult result =
        job.is_im2col
            ? cuTensorMapEncodeIm2col(&map, CUtensorMapDataType(type), job.rank, tensor, sizes, strides, lower, upper,
                                      box[0], pixels, steps, {}, CUtensorMapSwizzle(swizzle), {}, fill)
            : cuTensorMapEncodeTiled(&map, CUtensorMapDataType(type), job.rank, tensor, sizes, strides, box, steps, {},
                                     CUtensorMapSwizzle(swizzle), {}, fill);
    if (result == CUDA_SUCCESS)
        copy_box<<<1, 128>>>(map, job, seen);
    printf(" %d %s", result, cudaGetErrorName(cudaDeviceSynchronize()));
    std::vector<unsigned> loaded = download(seen, SHARED_BYTES / 4 + 1), stored = download(tensor, words.size());
    printf(" complete=%u in=x%08x out=x%08x", loaded.back(), digest(loaded), digest(stored));
    cudaFree(tensor);
    cudaFree(seen);
}

int main()
{
    return run_cases(20 * std::size(types), record);
}
