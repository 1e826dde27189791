// The CUDA half of the programs and libraries that tests/cuda/static_runtime_test.c links with the static runtime.
// Only the functions at the end are seen from outside, so that one process can hold several copies.

static __device__ int calls;
static __managed__ int result;

static __global__ void multiply(int factor)
{
    result = factor * ++calls;
}

// A file's constructors may use the GPU too.
static const int at_start = [] {
    multiply<<<1, 1>>>(7);
    cudaDeviceSynchronize();
    return result;
}();

// Gives 7 plus the factor times the number of launches of this copy so far, which is 2 at the first call.
extern "C" int launch(int factor)
{
    multiply<<<1, 1>>>(factor);
    return cudaDeviceSynchronize() == cudaSuccess ? at_start + result : -1;
}

extern "C" void make_mistake()
{
    cudaSetDevice(99);
}

extern "C" const char *take_error()
{
    return cudaGetErrorName(cudaGetLastError());
}
