// Each kernel in the first table has one bug, on the lines that name it. Those in the second only look as if they had.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cstdio>
#include <cstring>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline.h>

enum { THREADS = 64, CTAS = 4, N = THREADS * CTAS };

struct Memory {
    int *zeros, *fresh, *freed;
    char *odd; // N - 1 bytes
    int *inside_zeros;
    ptrdiff_t zeros_to_fresh, table_to_neighbour;
};

#define KERNEL(name) __global__ void name(Memory m)
#define T threadIdx.x
#define I (blockIdx.x * THREADS + threadIdx.x)

__device__ int table[N], neighbour[N];

KERNEL(past_the_end)
{
    m.zeros[I + 1] = 1; // past_the_end
}
KERNEL(before_the_start)
{
    m.fresh[I] = m.zeros[(int)I - 1]; // before_the_start
}
KERNEL(by_one_byte)
{
    m.odd[I] = 1; // by_one_byte
}
KERNEL(far_away)
{
    m.zeros[(size_t)I << 30] = 1; // far_away
}
KERNEL(past_a_variable)
{
    neighbour[I] = table[I + 1]; // past_a_variable
}
KERNEL(past_shared)
{
    __shared__ volatile int s[THREADS - 1];
    s[T] = 1; // past_shared
}
KERNEL(past_local)
{
    volatile int own[5];
    own[T % 6] = 1; // past_local
}
KERNEL(after_free)
{
    m.zeros[I] = m.freed[I]; // after_free
}
KERNEL(after_heap_free)
{
    int *own = (int *)malloc(8);
    free(own);
    *(volatile int *)own = 1; // after_heap_free
}
KERNEL(misaligned)
{
    *(int *)(m.odd + 2) = 1; // misaligned
}
KERNEL(uninitialised_global)
{
    int value = m.fresh[I]; // uninitialised_global
    m.zeros[I] = 2 * value;
}
KERNEL(uninitialised_shared)
{
    __shared__ int s[THREADS];
    if (T < 40)
        s[T] = 1;
    __syncthreads();
    int value = s[THREADS - 1 - T]; // uninitialised_shared
    value += __shfl_xor_sync(~0U, value, 1);
    if (value > 5)
        m.zeros[I] = 1;
}
KERNEL(uninitialised_counter)
{
    atomicAdd(m.fresh, 1); // uninitialised_counter
}
KERNEL(shared_race)
{
    __shared__ int s[THREADS];
    s[T] = 0;
    __syncthreads();
    s[T] = T;                        // shared_race
    m.zeros[I] = s[THREADS - 1 - T]; // shared_race
}
KERNEL(race_in_a_warp)
{
    __shared__ int s[THREADS];
    s[T] = T;              // race_in_a_warp
    m.zeros[I] = s[T ^ 1]; // race_in_a_warp
}
KERNEL(overwritten_too_soon)
{
    __shared__ int s[THREADS];
    s[T] = T;
    __syncthreads();
    m.zeros[I] = s[0];     // overwritten_too_soon
    s[T] = m.zeros[I] + 1; // overwritten_too_soon
    __syncthreads();
    m.fresh[I] = s[1];
}
KERNEL(global_race)
{
    m.zeros[T] += 1; // global_race
}
KERNEL(one_store_for_all)
{
    m.zeros[blockIdx.x] = T % 32; // one_store_for_all
}
KERNEL(atomic_beside_plain)
{
    atomicAdd(m.zeros, 1);   // atomic_beside_plain
    m.fresh[I] = m.zeros[0]; // atomic_beside_plain
}

KERNEL(cleared_too_late)
{
    if (I == 0)
        m.zeros[0] = 5; // cleared_too_late
    __syncthreads();
    atomicAdd(m.zeros, 1); // cleared_too_late
}
KERNEL(byte_race)
{
    __shared__ char s[THREADS];
    s[T] = T;          // byte_race
    m.zeros[I] = s[0]; // byte_race
}
KERNEL(uninitialised_vote)
{
    m.zeros[I] = __ballot_sync(~0U, m.fresh[I] > 0); // uninitialised_vote
}

__device__ __noinline__ int pick(int condition, int a, int b)
{
    return condition ? a : b;
}
__device__ __noinline__ void meet(int *flag)
{
    *flag = 1;
    __syncthreads();
}
KERNEL(uninitialised_result)
{
    int value = m.fresh[I];                  // uninitialised_result
    m.zeros[I] = pick(m.zeros[I], 1, value); // uninitialised_result
}
KERNEL(uninitialised_print)
{
    printf("%d%% %d\n", T, m.fresh[I]); // uninitialised_print
}
KERNEL(skipped_call)
{
    if (T < 32)
        meet(&m.fresh[I]); // skipped_call
    m.zeros[I] = 1;
}

// The last CTA to finish adds up what all have written.
#define IS_LAST(fence) (T == 0 && (fence, atomicAdd(m.zeros, 1) == CTAS - 1))
KERNEL(no_fence)
{
    m.fresh[I] = 1; // no_fence
    __syncthreads();
    if (IS_LAST((void)0))
        m.zeros[1] = m.fresh[7]; // no_fence
}
KERNEL(narrow_fence)
{
    m.fresh[I] = 1; // narrow_fence
    __syncthreads();
    if (IS_LAST(__threadfence_block()))
        m.zeros[1] = m.fresh[7]; // narrow_fence
}
KERNEL(skipped_barrier)
{
    if (T < 16)
        __syncthreads(); // skipped_barrier
    m.zeros[I] = 1;
}
KERNEL(two_barriers)
{
    if (T < 32)
        __syncthreads(); // two_barriers
    m.zeros[I] = 1;
    __syncthreads(); // two_barriers
}
KERNEL(outside_own_mask)
{
    m.zeros[I] = __ballot_sync(0xffff, T & 1); // outside_own_mask
}
KERNEL(absent_member)
{
    int value = T;
    if (T % 32 < 16)
        value = __shfl_xor_sync(~0U, value, 1); // absent_member
    m.zeros[I] = value;
}
KERNEL(source_outside_mask)
{
    if (T < 16)
        m.zeros[I] = __shfl_down_sync(0xffff, T, 8); // source_outside_mask
}

// Each of these has two arrays side by side, and overruns the first if `count` is over its size.
template <int count> __device__ int fill_two_shared(Memory m)
{
    __shared__ int first[THREADS], second[THREADS];
    first[T] = 0;
    second[T] = 1;
    __syncthreads();
    for (int i = T; i < count; i += THREADS)
        first[i] = i; // into_next_shared
    __syncthreads();
    return first[T ^ 1] + second[T ^ 1];
}
template <int count> __device__ int fill_two_local(Memory m)
{
    int first[8], second[8], zero = m.zeros[I];
    for (int i = 0; i < 8; i++)
        second[i + zero] = i;
#pragma unroll 1
    for (int i = 0; i < count + zero; i++)
        first[i] = i; // into_next_local
    return first[zero] + second[zero];
}
__device__ __noinline__ void set(int *array, int index)
{
    array[index] = 1; // overrun_in_a_call
}
KERNEL(into_next_shared)
{
    m.fresh[I] = fill_two_shared<THREADS + 1>(m);
}
KERNEL(into_next_local)
{
    m.fresh[I] = fill_two_local<9>(m);
}
KERNEL(overrun_in_a_call)
{
    __shared__ int first[THREADS], second[THREADS];
    set(first, T);
    set(second, T);
    __syncthreads();
    set(first, T + 1); // overrun_in_a_call
    __syncthreads();
    m.fresh[I] = first[1] + second[1];
}
KERNEL(into_another_allocation)
{
    m.zeros[m.zeros_to_fresh + I] = 1; // into_another_allocation
}
KERNEL(into_another_variable)
{
    table[I] = neighbour[I];
    m.zeros[I] = table[m.table_to_neighbour + I]; // into_another_variable
}
KERNEL(uninitialised_beside_a_call)
{
    volatile int own[8];
    int zero = m.zeros[I];
    own[zero] = pick(zero, 1, 2);
    m.fresh[I] = own[zero + 1]; // uninitialised_beside_a_call
}

// cp.async, written out so that its line is this file's.
#define COPY(to, from)                                                                                               \
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from) \
                 : "memory")
KERNEL(copy_not_awaited)
{
    __shared__ int s[THREADS];
    COPY(&s[T], &m.zeros[I]); // copy_not_awaited
    __pipeline_commit();
    __syncthreads();
    m.fresh[I] = s[T]; // copy_not_awaited
}
KERNEL(copy_not_committed)
{
    __shared__ int s[THREADS];
    COPY(&s[T], &m.zeros[I]); // copy_not_committed
    __pipeline_wait_prior(0);
    m.fresh[I] = s[T]; // copy_not_committed
}
KERNEL(copy_in_a_later_group)
{
    __shared__ int s[2][THREADS];
    COPY(&s[0][T], &m.zeros[I]);
    __pipeline_commit();
    COPY(&s[1][T], &m.zeros[I]); // copy_in_a_later_group
    __pipeline_commit();
    __pipeline_wait_prior(1);
    int first = s[0][T];
    m.fresh[I] = first + s[1][T]; // copy_in_a_later_group
}
KERNEL(copy_of_another_thread)
{
    __shared__ int s[THREADS];
    COPY(&s[T], &m.zeros[I]); // copy_of_another_thread
    __pipeline_commit();
    __syncthreads();
    __pipeline_wait_prior(0);
    m.fresh[I] = s[T ^ 1]; // copy_of_another_thread
}
KERNEL(source_overwritten)
{
    __shared__ int s[THREADS];
    COPY(&s[T], &m.zeros[I]); // source_overwritten
    __pipeline_commit();
    m.zeros[I] = 1; // source_overwritten
    __pipeline_wait_prior(0);
    m.fresh[I] = s[T];
}
KERNEL(vote_as_barrier)
{
    __shared__ int s[THREADS];
    s[T] = T; // vote_as_barrier
    int any = __any_sync(~0U, T & 1);
    m.zeros[I] = any + s[T ^ 1]; // vote_as_barrier
}
KERNEL(shuffle_as_barrier)
{
    __shared__ int s[THREADS];
    s[T] = T;                                   // shuffle_as_barrier
    m.zeros[I] = s[__shfl_xor_sync(~0U, T, 1)]; // shuffle_as_barrier
}
KERNEL(volatile_shared_data)
{
    __shared__ volatile int s[THREADS];
    s[T] = T;              // volatile_shared_data
    m.zeros[I] = s[T ^ 1]; // volatile_shared_data
}
KERNEL(volatile_tested_data)
{
    __shared__ volatile int s[THREADS];
    s[T] = T;         // volatile_tested_data
    if (s[T ^ 1] > 5) // volatile_tested_data
        m.zeros[I] = 1;
}
KERNEL(volatile_sum)
{
    ((volatile int *)m.zeros)[0] += 1; // volatile_sum
}
KERNEL(volatile_bound)
{
    __shared__ volatile unsigned count;
    if (T == 0)
        count = 0;
    __syncthreads();
    if (T == 0)
        count = m.zeros[0] + 9; // volatile_bound
    if (T < count)              // volatile_bound
        m.fresh[I] = 1;
}
KERNEL(volatile_loop_limit)
{
    __shared__ volatile int count;
    if (T == 0)
        count = 0;
    __syncthreads();
    if (T == 0)
        count = m.zeros[0] + 9; // volatile_loop_limit
    int sum = 0, i = 0;
    do {
        sum += m.zeros[i];
    } while (++i < count); // volatile_loop_limit
    m.fresh[I] = sum;
}
KERNEL(contested_result)
{
    __shared__ int winner;
    winner = T / 32; // contested_result
    __syncthreads();
    m.fresh[I] = winner;
}
// Each CTA waits for its turn, and then overwrites the input of the one before.
template <bool loads_first> __device__ void shift_in_place(Memory m)
{
    volatile int *turn = m.zeros;
    int value = loads_first ? m.zeros[I + 1 < N ? I + 1 : I] : 0;
    __syncthreads();
    if (T == 0) {
        while (*turn != blockIdx.x) {
        }
        *turn = blockIdx.x + 1;
    }
    __syncthreads();
    if (!loads_first)
        value = m.zeros[I + 1 < N ? I + 1 : I]; // loaded_after_signal
    m.fresh[I] = value;
    if (blockIdx.x > 0)
        m.zeros[I + 1 - THREADS] = 1; // loaded_after_signal
}
KERNEL(loaded_after_signal)
{
    shift_in_place<false>(m);
}

KERNEL(loaded_before_signal)
{
    shift_in_place<true>(m);
}
KERNEL(spare_place)
{
    __shared__ int s[THREADS + 1];
    s[T % 2 ? THREADS : T / 2] = T;
    __syncthreads();
    m.fresh[I] = s[T / 2];
    __syncthreads();
    if (T == 0)
        s[THREADS] = 1;
    __syncthreads();
    m.zeros[I] = s[THREADS];
}
KERNEL(polled_limit)
{
    __shared__ volatile int produced, queue[THREADS];
    if (T == 0)
        produced = 0;
    __syncthreads();
    for (int i = 0; T == THREADS - 1 && i < THREADS; i++) {
        queue[i] = i;
        produced = i + 1;
    }
    for (int consumed = 0; T == 0 && consumed < THREADS;)
        for (; consumed < produced; consumed++)
            m.fresh[I + consumed] = queue[consumed];
}
KERNEL(relayed_flag)
{
    __shared__ int is_set;
    volatile int *flag = m.zeros;
    if (I == N - 1)
        *flag = 1;
    do {
        __syncthreads();
        if (T == 0)
            is_set = *flag;
        __syncthreads();
    } while (!is_set);
}
KERNEL(last_cta)
{
    m.fresh[I] = 1;
    __threadfence();
    __syncthreads();
    if (IS_LAST((void)0))
        m.zeros[1] = m.fresh[7];
}
KERNEL(lock)
{
    while (atomicCAS(m.zeros, 0, 1)) {
    }
    __threadfence();
    m.zeros[1]++;
    __threadfence();
    atomicExch(m.zeros, 0);
}
KERNEL(release_and_acquire)
{
    cuda::atomic_ref<int, cuda::thread_scope_device> turn(m.zeros[0]);
    if (T)
        return;
    while (turn.load(cuda::memory_order_acquire) != blockIdx.x) {
    }
    m.zeros[1]++;
    turn.store(blockIdx.x + 1, cuda::memory_order_release);
}
KERNEL(volatile_and_same_value)
{
    volatile int *found = m.zeros;
    if (!*found)
        *found = I + 1;
    m.zeros[1] = 7;
    if (I < N - 1)
        m.odd[I] = T;
}
KERNEL(early_return)
{
    __shared__ int s[THREADS];
    for (int round = 0; round < 3 + m.zeros[0]; round++) {
        s[T] = T;
        if (T >= 40 - 10 * round)
            return;
        __syncthreads();
        m.fresh[I] = s[THREADS - 1 - T];
        __syncthreads();
    }
    m.fresh[I] += __shfl_xor_sync(~0U, T, 1);
}
KERNEL(warps_and_tiles)
{
    __shared__ int s[THREADS];
    auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
    s[T] = T;
    tile.sync();
    int value = s[T ^ 5];
    __syncwarp();
    s[T ^ 16] = value;
    __syncwarp();
    m.zeros[I] = s[T];
}
KERNEL(ignored_garbage)
{
    int value = ((volatile int *)m.fresh)[I];
    m.zeros[I] = m.zeros[I] ? value : 1;
}
KERNEL(ignored_argument)
{
    m.zeros[I] = pick(m.zeros[I], m.fresh[I], 1);
}
KERNEL(padding_and_fields)
{
    struct __align__(16) Padded
    {
        float x, y;
        unsigned a : 3, b : 5;
    }
    volatile *own = (Padded *)m.fresh + 2 * I / 8;
    if (T % 8)
        return;
    own->x = own->y = T;
    own->a = 1;
    __syncwarp(__activemask());
    ((float4 *)own)[1] = __ldcg((float4 *)own);
}
KERNEL(swap_from_a_plain_load)
{
    for (int seen = m.zeros[0], old; (old = atomicCAS(m.zeros, seen, seen + 1)) != seen;)
        seen = old;
}
KERNEL(asynchronous)
{
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int s[THREADS];
    if (T == 0)
        init(&barrier, THREADS);
    __syncthreads();
    __pipeline_memcpy_async(&s[T], &m.zeros[I], 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    barrier.arrive_and_wait();
    m.fresh[I] = s[THREADS - 1 - T];
}
KERNEL(two_arrays)
{
    m.fresh[I] = fill_two_shared<THREADS>(m) + fill_two_local<8>(m);
}
// Pointers that lie outside the array which they are used to reach.
KERNEL(offset_pointers)
{
    __shared__ int first[THREADS], second[THREADS];
    set(first + THREADS, -1 - (int)T);
    set(second + THREADS, -1 - (int)T);
    __syncthreads();
    m.inside_zeros[m.zeros_to_fresh - 1 + I] = first[T] + second[T];
}
KERNEL(polled_flag)
{
    __shared__ volatile int flag, data[THREADS / 2];
    if (T == 0)
        flag = 0;
    __syncthreads();
    if (T == THREADS - 1) {
        for (int i = 0; i < THREADS / 2; i++)
            data[i] = i;
        flag = 1;
    } else if (T < THREADS / 2) {
        while (!flag) {
        }
        m.fresh[I] = data[T];
    }
}
KERNEL(volatile_behind_a_fence)
{
    volatile int *turn = m.zeros, *sum = m.zeros + 1;
    if (T)
        return;
    while (*turn != blockIdx.x) {
    }
    *sum += blockIdx.x;
    __threadfence();
    *turn = blockIdx.x + 1;
}
KERNEL(staged_copies)
{
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ int s[2][THREADS];
    auto block = cooperative_groups::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int step = 0; step <= CTAS; step++) {
        if (step < CTAS) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, s[step % 2], m.zeros + step * THREADS, cuda::aligned_size_t<4>(sizeof s[0]),
                               pipeline);
            pipeline.producer_commit();
        }
        if (step > 0) {
            pipeline.consumer_wait();
            sum += s[(step - 1) % 2][THREADS - 1 - T];
            pipeline.consumer_release();
        }
    }
    m.fresh[I] = sum;
}
KERNEL(tiles_of_two_warps)
{
    auto tile = cooperative_groups::tiled_partition<THREADS>(cooperative_groups::this_thread_block());
    int sum = cooperative_groups::reduce(tile, (int)T, cooperative_groups::plus<int>());
    m.fresh[I] = cooperative_groups::inclusive_scan(tile, sum);
}
KERNEL(whole_grid)
{
    m.fresh[I] = 1;
    cooperative_groups::this_grid().sync();
    m.zeros[I] = m.fresh[N - 1 - I];
}

struct Case {
    const char *name;
    void (*kernel)(Memory);
};

// clang-format off
#define CASE(name) {#name, name}
static const Case bugs[] = {
    CASE(past_the_end), CASE(before_the_start), CASE(by_one_byte), CASE(far_away), CASE(past_a_variable), CASE(past_shared),
    CASE(past_local), CASE(after_free), CASE(after_heap_free), CASE(misaligned), CASE(uninitialised_global),
    CASE(uninitialised_shared), CASE(uninitialised_counter), CASE(shared_race), CASE(race_in_a_warp),
    CASE(overwritten_too_soon), CASE(global_race), CASE(one_store_for_all), CASE(atomic_beside_plain), CASE(no_fence),
    CASE(narrow_fence), CASE(skipped_barrier), CASE(two_barriers), CASE(outside_own_mask), CASE(absent_member),
    CASE(source_outside_mask), CASE(cleared_too_late), CASE(byte_race), CASE(uninitialised_vote),
    CASE(uninitialised_result), CASE(uninitialised_print), CASE(skipped_call), CASE(into_next_shared),
    CASE(into_next_local), CASE(overrun_in_a_call), CASE(into_another_allocation), CASE(into_another_variable),
    CASE(uninitialised_beside_a_call), CASE(copy_not_awaited), CASE(copy_not_committed), CASE(copy_in_a_later_group),
    CASE(copy_of_another_thread), CASE(source_overwritten), CASE(vote_as_barrier), CASE(shuffle_as_barrier),
    CASE(volatile_shared_data), CASE(volatile_tested_data), CASE(volatile_sum), CASE(volatile_bound), CASE(volatile_loop_limit),
    CASE(contested_result), CASE(loaded_after_signal)};
static const Case lookalikes[] = {
    CASE(last_cta), CASE(lock), CASE(release_and_acquire), CASE(volatile_and_same_value), CASE(early_return),
    CASE(warps_and_tiles), CASE(ignored_garbage), CASE(asynchronous), CASE(whole_grid), CASE(ignored_argument),
    CASE(padding_and_fields), CASE(swap_from_a_plain_load), CASE(two_arrays), CASE(offset_pointers),
    CASE(polled_flag), CASE(volatile_behind_a_fence), CASE(staged_copies), CASE(tiles_of_two_warps),
    CASE(loaded_before_signal), CASE(spare_place), CASE(relayed_flag), CASE(polled_limit)};
// clang-format on

static bool run(const Case &chosen)
{
    Memory m;
    cudaMalloc(&m.freed, N * sizeof(int));
    cudaMemset(m.freed, 0, N * sizeof(int));
    cudaMalloc(&m.zeros, N * sizeof(int));
    cudaFree(m.freed);
    cudaMalloc(&m.fresh, N * sizeof(int));
    cudaMalloc(&m.odd, N - 1);
    cudaMemset(m.zeros, 0, N * sizeof(int));
    int *in_table = nullptr, *in_neighbour = nullptr;
    cudaGetSymbolAddress((void **)&in_table, table);
    cudaGetSymbolAddress((void **)&in_neighbour, neighbour);
    m.table_to_neighbour = in_neighbour - in_table;
    m.zeros_to_fresh = m.fresh - m.zeros;
    m.inside_zeros = m.zeros + 1;
    void *arguments[] = {&m};
    // A second launch must bring no second report.
    for (int i = 0; i < 2; i++) {
        cudaLaunchCooperativeKernel((void *)chosen.kernel, CTAS, THREADS, arguments);
        cudaMemset(m.zeros, 0, N * sizeof(int));
    }
    return cudaDeviceSynchronize() == cudaSuccess && !cudaFree(m.zeros) && !cudaFree(m.fresh) && !cudaFree(m.odd);
}

int main(int argc, char **argv)
{
    void *leaked = nullptr;
    if (argc < 2) {
        for (const Case &bug : bugs)
            puts(bug.name);
        return 0;
    }
    for (const Case &bug : bugs)
        if (strcmp(argv[1], bug.name) == 0)
            return run(bug), 0;
    for (const Case &lookalike : lookalikes)
        if (!run(lookalike))
            return 2;
    return strcmp(argv[1], "leak") == 0 ? cudaMalloc(&leaked, 1000) : 0;
}
