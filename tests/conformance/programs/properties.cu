// The device's attributes, limits and occupancy.
#include "recording.cuh"

__global__ void idle()
{
}

int main()
{
    cudaFree(nullptr);
    for (int attribute = 1; attribute <= 147; attribute++) {
        int value = 0;
        CUresult result = cuDeviceGetAttribute(&value, CUdevice_attribute(attribute), 0);
        printf(result ? "attribute %d: error %d\n" : "attribute %d: %d\n", attribute, result ? result : value);
    }
    for (int limit = 0; limit <= cudaLimitPersistingL2CacheSize; limit++) {
        size_t value = 0;
        cudaError_t result = cudaDeviceGetLimit(&value, cudaLimit(limit));
        printf("limit %d: %s %zu\n", limit, cudaGetErrorName(result), value);
    }
    int least = 0, greatest = 0;
    cudaDeviceGetStreamPriorityRange(&least, &greatest);
    printf("priorities: %d %d\n", least, greatest);
    for (size_t width : {1, 512, 513, 5000}) {
        void *memory = nullptr;
        size_t pitch = 0;
        cudaMallocPitch(&memory, &pitch, width, 2);
        printf("pitch of %zu: %zu\n", width, pitch);
    }
    cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 << 10);
    for (int carve_out : {-1, 0, 10, 50, 100})
        for (int threads : {1, 96, 200, 1024}) {
            cudaFuncSetAttribute(idle, cudaFuncAttributePreferredSharedMemoryCarveout, carve_out);
            printf("CTAs of %d threads at a carve-out of %d:", threads, carve_out);
            for (int shared : {0, 1, 6272, 6273, 10000, 32768, 49152, 76800, 76801, 115712, 115713, 232448, 232449}) {
                int ctas = -1;
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&ctas, idle, threads, shared);
                printf(" %d", ctas);
            }
            puts("");
        }
    cudaFuncSetAttribute(idle, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    for (unsigned size : {1, 2, 4, 8, 16}) {
        cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
        cudaLaunchConfig_t configuration = {size, 128, 200 << 10, nullptr, &cluster, 1};
        int clusters = -1;
        cluster.val.clusterDim = {size, 1, 1};
        cudaOccupancyMaxActiveClusters(&clusters, idle, &configuration);
        printf("clusters of %u: %d\n", size, clusters);
    }
}
