// One long launch, for bench/sampling: long gemm|attention|stencil|spmv SIZE.
// It prints a checksum of the result, and the host's seconds for the launch.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

// C = A * B. A CTA makes a tile of 64 x 64, and each of its threads 4 x 4 of that.
constexpr int TILE = 64, DEPTH = 16, PART = 4, GEMM_THREADS = 256;

__global__ void gemm(int n, const float *a, const float *b, float *c)
{
    __shared__ float as[TILE][DEPTH + 1], bs[DEPTH][TILE];
    const int x = threadIdx.x % 16, y = threadIdx.x / 16;
    a += blockIdx.y * TILE * n;
    b += blockIdx.x * TILE;
    float sums[PART][PART] = {};
    for (int start = 0; start < n; start += DEPTH) {
#pragma unroll
        for (int i = 0; i < PART; i++) {
            as[y + 16 * i][x] = a[(y + 16 * i) * n + start + x];
            bs[y][x + 16 * i] = b[(start + y) * n + x + 16 * i];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < PART * PART; i++)
                sums[i / PART][i % PART] += as[y + 16 * (i / PART)][k] * bs[k][x + 16 * (i % PART)];
        __syncthreads();
    }
    c += (blockIdx.y * TILE + y) * n + blockIdx.x * TILE + x;
#pragma unroll
    for (int i = 0; i < PART * PART; i++)
        c[16 * (i / PART) * n + 16 * (i % PART)] = sums[i / PART][i % PART];
}

// O = softmax(Q * K') * V for each head, in one pass over the keys. Each thread has one query.
constexpr int LENGTH = 512, WIDTH = 32, QUERIES = 128, KEYS = 16;

__global__ void attention(const float *q, const float *k, const float *v, float *o)
{
    __shared__ float ks[KEYS * WIDTH], vs[KEYS * WIDTH];
    const int head = blockIdx.y * LENGTH * WIDTH, row = head + (blockIdx.x * QUERIES + threadIdx.x) * WIDTH;
    float query[WIDTH], out[WIDTH] = {}, most = -1e30f, total = 0;
#pragma unroll
    for (int d = 0; d < WIDTH; d++)
        query[d] = q[row + d];
    for (int start = 0; start < LENGTH; start += KEYS) {
#pragma unroll
        for (int i = 0; i < KEYS * WIDTH; i += QUERIES) {
            ks[i + threadIdx.x] = k[head + start * WIDTH + i + threadIdx.x];
            vs[i + threadIdx.x] = v[head + start * WIDTH + i + threadIdx.x];
        }
        __syncthreads();
#pragma unroll 1
        for (int key = 0; key < KEYS; key++) {
            float score = 0;
#pragma unroll
            for (int d = 0; d < WIDTH; d++)
                score += query[d] * ks[key * WIDTH + d];
            float before = most;
            most = fmaxf(most, score);
            float shrink = __expf(before - most), weight = __expf(score - most);
            total = total * shrink + weight;
#pragma unroll
            for (int d = 0; d < WIDTH; d++)
                out[d] = out[d] * shrink + weight * vs[key * WIDTH + d];
        }
        __syncthreads();
    }
#pragma unroll
    for (int d = 0; d < WIDTH; d++)
        o[row + d] = out[d] / total;
}

// One sweep of a fourth-order Laplacian, which has nine points.
__global__ void stencil(int n, const float *in, float *out)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    auto at = [&](int dx, int dy) { return in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)]; };
    float near = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1), far = at(-2, 0) + at(2, 0) + at(0, -2) + at(0, 2);
    out[y * n + x] = 16 * near - far - 60 * at(0, 0);
}

// y = A * x for a matrix in CSR form, with one thread for each row.
__global__ void spmv(const int *first, const int *columns, const float *values, const float *x, float *y)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int i = first[row]; i < first[row + 1]; i++)
        sum += values[i] * x[columns[i]];
    y[row] = sum;
}

static uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return uint32_t((state >> 32) * limit >> 32);
}

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "long: %s\n", cudaGetErrorString(status));
    exit(1);
}

template <class T> static T *upload(const std::vector<T> &items)
{
    T *buffer;
    check(cudaMalloc(&buffer, items.size() * sizeof(T)));
    check(cudaMemcpy(buffer, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
    return buffer;
}

static float *random_floats(size_t count)
{
    std::vector<float> values(count);
    for (float &value : values)
        value = float(random_below(2048)) / 1024 - 1;
    return upload(values);
}

// Runs a launch that fills `count` floats, and prints the program's line.
template <class Launch> static void run(size_t count, Launch launch)
{
    std::vector<uint32_t> result(count);
    uint32_t *out = upload(result);
    check(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    launch(reinterpret_cast<float *>(out));
    check(cudaDeviceSynchronize());
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    check(cudaMemcpy(result.data(), out, count * sizeof *out, cudaMemcpyDeviceToHost));
    uint32_t checksum = 0;
    for (uint32_t word : result)
        checksum = checksum * 31 + word;
    printf("%u %.3f\n", checksum, seconds.count());
}

// The rows' lengths are heavy-tailed. The matrix is banded, but for a part whose columns are anywhere.
static void run_spmv(int rows)
{
    std::vector<int> first{0}, columns;
    for (int row = 0; row < rows; row++) {
        int length = row < rows / 4 ? 2 : 4;
        while (length < 64 && random_below(4) == 0)
            length *= 2;
        bool is_scattered = row > rows * 0.55 && row < rows * 0.7;
        for (int i = 0; i < length; i++)
            columns.push_back(is_scattered ? random_below(rows) : (row + random_below(64)) % rows);
        first.push_back(int(columns.size()));
    }
    const int *device_first = upload(first), *device_columns = upload(columns);
    const float *values = random_floats(columns.size()), *x = random_floats(rows);
    run(rows, [&](float *y) { spmv<<<rows / 128, 128>>>(device_first, device_columns, values, x, y); });
}

int main(int argc, char **argv)
{
    const char *kind = argc == 3 ? argv[1] : "";
    const int n = argc == 3 ? atoi(argv[2]) : 0;
    if (!strcmp(kind, "gemm") && n > 0 && n % TILE == 0) {
        const float *a = random_floats(n * n), *b = random_floats(n * n);
        run(n * n, [&](float *c) { gemm<<<dim3(n / TILE, n / TILE), GEMM_THREADS>>>(n, a, b, c); });
    } else if (!strcmp(kind, "attention") && n > 0) {
        const size_t count = size_t(n) * LENGTH * WIDTH;
        const float *q = random_floats(count), *k = random_floats(count), *v = random_floats(count);
        run(count, [&](float *o) { attention<<<dim3(LENGTH / QUERIES, n), QUERIES>>>(q, k, v, o); });
    } else if (!strcmp(kind, "stencil") && n > 0 && n % 32 == 0) {
        const float *in = random_floats(n * n);
        run(n * n, [&](float *out) { stencil<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(n, in, out); });
    } else if (!strcmp(kind, "spmv") && n > 0 && n % 128 == 0) {
        run_spmv(n);
    } else {
        fputs("usage: long gemm SIDE | attention HEADS | stencil SIDE | spmv ROWS\n"
              "A side is a multiple of 64, and the rows are a multiple of 128.\n",
              stderr);
        return 2;
    }
}
