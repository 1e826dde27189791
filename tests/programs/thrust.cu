// Thrust's sorts, selections and scans, at sizes that leave their last tiles part full.
#include <algorithm>
#include <numeric>
#include <thrust/device_vector.h>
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

static bool same(const thrust::device_vector<unsigned> &device, const std::vector<unsigned> &host)
{
    std::vector<unsigned> copy(host.size());
    thrust::copy(device.begin(), device.end(), copy.begin());
    return copy == host;
}

int main()
{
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
