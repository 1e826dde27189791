// What bench/fast-forward measures: steps COUNT. Each step is a layer of a network; one last launch adds up the result.
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

constexpr int SIDE = 1024, TILE = 16;

__global__ void layer(float *to, const float *from, const float *weights)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < SIDE; start += TILE) {
        left[y][x] = from[row * SIDE + start + x];
        right[y][x] = weights[(start + y) * SIDE + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum = fmaf(left[y][k], right[k][x], sum);
        __syncthreads();
    }
    to[row * SIDE + column] = fminf(fmaxf(sum, -1), 1);
}

__global__ void add_bits(unsigned *sum, const float *values)
{
    atomicAdd(sum, __float_as_uint(values[blockIdx.x * SIDE + threadIdx.x]));
}

static float *upload(unsigned seed, float scale)
{
    std::vector<float> values(SIDE * SIDE);
    for (float &value : values)
        value = scale * float(int(seed = seed * 1664525 + 1013904223) >> 16) / 0x1p15F;
    float *memory = nullptr;
    cudaMalloc(&memory, values.size() * sizeof(float));
    cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
    return memory;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    float *from = upload(1, 1), *to = upload(2, 1), *weights = upload(3, 0.125F);
    for (int steps = atoi(argv[1]); steps > 0; steps--, std::swap(from, to))
        layer<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(to, from, weights);
    unsigned sum = 0;
    cudaMemset(to, 0, sizeof sum);
    add_bits<<<SIDE, 32>>>((unsigned *)to, from);
    return cudaMemcpy(&sum, to, sizeof sum, cudaMemcpyDeviceToHost) != cudaSuccess || printf("%08x\n", sum) < 0;
}
