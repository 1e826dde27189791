// Reverses each tile of an array. It has two bugs, which the tutorial "Find a bug" finds with heddle run --check.
#include <cstdio>

constexpr int TILE = 64;

__global__ void reverse(const int *in, int *out)
{
    __shared__ int tile[TILE];
    int i = blockIdx.x * TILE + threadIdx.x;
    tile[threadIdx.x] = in[i];
    out[i] = tile[TILE - 1 - threadIdx.x];
}

int main()
{
    constexpr int TILES = 4, COUNT = TILES * TILE;
    int values[COUNT], *in, *out;
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    cudaMalloc(&in, sizeof values);
    cudaMalloc(&out, sizeof values);
    cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
    reverse<<<TILES + 1, TILE>>>(in, out);
    cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
    cudaFree(in);
    cudaFree(out);

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += values[i] != i / TILE * TILE + TILE - 1 - i % TILE;
    printf("%s\n", wrong ? "FAIL" : "PASS");
    return wrong != 0;
}
