// Thrust's sorts, selections and scans, and some of CUB's, at sizes that leave their last tiles part full.
#include <algorithm>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>
#include <thrust/device_vector.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>
#include <vector>

struct ByLowBits {
    __host__ __device__ bool operator()(unsigned a, unsigned b) const
    {
        return a % 1000 < b % 1000;
    }
};

struct IsOdd {
    __host__ __device__ bool operator()(unsigned value) const
    {
        return value % 2;
    }
};

static bool same(const thrust::device_vector<unsigned> &device, const std::vector<unsigned> &host)
{
    std::vector<unsigned> copy(host.size());
    thrust::copy(device.begin(), device.end(), copy.begin());
    return copy == host;
}

enum { COUNT = 20000, RUN_LENGTH = 5, RUNS = COUNT / RUN_LENGTH };

static std::vector<unsigned> make_runs()
{
    std::vector<unsigned> runs(COUNT);
    for (unsigned i = 0; i < COUNT; i++)
        runs[i] = i / RUN_LENGTH;
    return runs;
}

// CUB's algorithms are called once to size their scratch memory, and once to work.
template <class Algorithm> static void run_with_scratch(Algorithm algorithm)
{
    size_t bytes = 0;
    algorithm(nullptr, bytes);
    thrust::device_vector<char> scratch(bytes);
    algorithm(scratch.data().get(), bytes);
}

// Each CTA overwrites what earlier ones have read.
static bool selects_in_place()
{
    const std::vector<unsigned> runs = make_runs();
    std::vector<unsigned> even, odd, distinct;
    std::partition_copy(runs.begin(), runs.end(), std::back_inserter(odd), std::back_inserter(even), IsOdd());
    std::unique_copy(runs.begin(), runs.end(), std::back_inserter(distinct));

    thrust::device_vector<unsigned> removed = runs, uniqued = runs, selected = runs, count(1);
    removed.erase(thrust::remove_if(removed.begin(), removed.end(), IsOdd()), removed.end());
    uniqued.erase(thrust::unique(uniqued.begin(), uniqued.end()), uniqued.end());
    run_with_scratch([&](void *scratch, size_t &bytes) {
        cub::DeviceSelect::If(scratch, bytes, selected.data().get(), count.data().get(), int(COUNT), IsOdd());
    });
    selected.resize(count[0]);
    return same(removed, even) && same(uniqued, distinct) && same(selected, odd);
}

// The lanes of a warp put all that they discard in one word of shared memory.
static bool finds_runs()
{
    thrust::device_vector<unsigned> runs = make_runs(), offsets(RUNS), lengths(RUNS), count(1);
    run_with_scratch([&](void *scratch, size_t &bytes) {
        cub::DeviceRunLengthEncode::NonTrivialRuns(scratch, bytes, runs.data().get(), offsets.data().get(),
                                                   lengths.data().get(), count.data().get(), int(COUNT));
    });
    return count[0] == RUNS && same(lengths, std::vector<unsigned>(RUNS, RUN_LENGTH));
}

int main()
{
    if (!selects_in_place() || !finds_runs())
        return 1;
    for (size_t count : {37, 3001, 40007}) {
        std::vector<unsigned> host(count);
        for (size_t i = 0; i < count; i++)
            host[i] = unsigned(i * 2654435761U);
        thrust::device_vector<unsigned> device(host.begin(), host.end());
        thrust::sort(device.begin(), device.end());
        std::sort(host.begin(), host.end());
        thrust::stable_sort(device.begin(), device.end(), ByLowBits());
        std::stable_sort(host.begin(), host.end(), ByLowBits());
        // All differ, so each CTA puts its elements back where they were.
        thrust::unique(device.begin(), device.end());
        thrust::inclusive_scan(device.begin(), device.end(), device.begin());
        std::partial_sum(host.begin(), host.end(), host.begin());
        if (!same(device, host))
            return 1;
    }
}
