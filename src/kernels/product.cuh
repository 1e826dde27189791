// GEMM and GEMV.
#pragma once

#include "number.cuh"

// The part of C that a CTA computes.
template <class T> struct Tile {
    uint32_t batch;
    int64_t row, column;
    int64_t depth; // k, or 0 if A and B must not be read
    T alpha, beta;

    DEVICE Tile(const blas_product &product, int columns)
    {
        uint32_t rest = blockIdx.x / product.row_tiles;
        batch = rest / product.column_tiles;
        row = (int64_t)(blockIdx.x - rest * product.row_tiles) * product.tile_rows;
        column = (int64_t)(rest - batch * product.column_tiles) * columns;
        alpha = product.k ? value_of<T>(product.alpha) : T{};
        beta = value_of<T>(product.beta);
        depth = is_zero(alpha) ? 0 : product.k;
    }

    // Writes alpha × sum + beta × C to one element of C.
    DEVICE void update(const blas_matrix &c, uint64_t address, T sum) const
    {
        T value = scale(alpha, sum);
        if (!is_zero(beta))
            value = value + scale(beta, read<T>(address, c));
        write(address, c.type, value);
    }
};

DEVICE int at_most(int64_t count, int limit)
{
    return count < limit ? (int)count : limit;
}

// A slice of A or B in shared memory has one line for each k. The padding spreads a column over the banks.
constexpr int PADDING = 4, PITCH = GEMM_TILE_ROWS + PADDING;

// Reads several values with loads that are in flight together, and so wait for memory once. Returns false, having read
// nothing, for the formats that are too rare to be worth that.
template <class T, int COUNT>
DEVICE bool read_together(T (&values)[COUNT], uint64_t from, int64_t step, uint32_t format)
{
    constexpr bool IS_FLOAT = sizeof(T) == sizeof(float);
    if (sizeof(T) != sizeof(Complex) && format == (IS_FLOAT ? FORMAT_F32 : FORMAT_F64)) {
        for (int i = 0; i < COUNT; i++, from += step)
            values[i] = at<T>(from);
        return true;
    }
    if (format == FORMAT_I8 || !IS_FLOAT)
        return false;
    uint16_t bits[COUNT];
    for (int i = 0; i < COUNT; i++, from += step)
        bits[i] = at<uint16_t>(from);
    for (int i = 0; i < COUNT; i++)
        values[i] = T{from_16_bits(bits[i], format)};
    return true;
}

// Brings ROWS × DEPTH of a matrix into a slice, with zeros past its edges. Neighbouring threads read neighbouring
// addresses, whichever way the matrix lies.
template <class Engine, int ROWS, class T>
DEVICE void stage(T *slice, const blas_matrix &matrix, uint64_t corner, int rows, int depth)
{
    constexpr int DEPTH = Engine::DEPTH, EACH = ROWS * DEPTH / GEMM_THREADS, AT_ONCE = 8 < EACH ? 8 : EACH;
    bool along_rows = abs(matrix.row_step) <= abs(matrix.column_step);
    int row = along_rows ? threadIdx.x % ROWS : threadIdx.x / DEPTH,
        k = along_rows ? threadIdx.x / ROWS : threadIdx.x % DEPTH;
    int stride = along_rows ? GEMM_THREADS / ROWS : GEMM_THREADS / DEPTH;
    int left = row >= rows || k >= depth ? 0 : along_rows ? depth - k : rows - row;
    uint64_t from = corner + row * matrix.row_step + k * matrix.column_step;
    int64_t step = stride * (along_rows ? matrix.column_step : matrix.row_step);
    int to = k * PITCH + row, to_step = along_rows ? stride * PITCH : stride;
#pragma unroll 1
    for (int done = 0; done < EACH; done += AT_ONCE) {
        T values[AT_ONCE];
        if (left > (AT_ONCE - 1) * stride && read_together(values, from, step, matrix.type.format)) {
            from += AT_ONCE * step;
            for (int i = 0; i < AT_ONCE; i++, to += to_step)
                slice[to] = Engine::narrow(values[i]);
            left -= AT_ONCE * stride;
            continue;
        }
#pragma unroll 1
        for (int i = 0; i < AT_ONCE; i++, from += step, to += to_step, left -= stride)
            slice[to] = left > 0 ? Engine::narrow(read<T>(from, matrix)) : T{};
    }
}

// The engine of GEMM that uses ordinary arithmetic. Each warp has half the tile's columns, and each lane two rows of
// those. So every read of shared memory is either consecutive or the same for all lanes, the two shapes that are
// quickest to simulate.
template <class T, int TILE_COLUMNS> struct Scalar {
    using Number = T;
    static constexpr int COLUMNS = TILE_COLUMNS, OWN = COLUMNS / 2, DEPTH = sizeof(T) == sizeof(float) ? 32 : 16;
    struct alignas(2 * sizeof(T)) Pair {
        T rows[2];
    };
    struct alignas(16) Line {
        T columns[OWN];
    };
    Pair sums[OWN] = {};

    static DEVICE T narrow(T value)
    {
        return value;
    }

    DEVICE void accumulate(const T *a, const T *b, int depth)
    {
        a += threadIdx.x % 32 * 2, b += threadIdx.x / 32 * OWN;
#pragma unroll 1
        for (int line = 0; line < depth * PITCH; line += PITCH) {
            Pair from_a = *(const Pair *)(a + line);
            Line from_b = *(const Line *)(b + line);
#pragma unroll
            for (int i = 0; i < 2 * OWN; i++)
                sums[i / 2].rows[i % 2] =
                    multiply_add(from_a.rows[i % 2], from_b.columns[i / 2], sums[i / 2].rows[i % 2]);
        }
    }

    DEVICE void deposit(T *tile) const
    {
        tile += threadIdx.x / 32 * OWN * PITCH + threadIdx.x % 32 * 2;
#pragma unroll
        for (int i = 0; i < OWN; i++)
            *(Pair *)(tile + i * PITCH) = sums[i];
    }
};

// The engine of GEMM that uses tensor cores, from sm_80 on. TF32 holds every f16, bf16 and int8 exactly, so one kernel
// serves them too.
struct Tensor {
    using Number = float;
    static constexpr int COLUMNS = GEMM_F32_TILE_COLUMNS, DEPTH = 32;
    // A warp's 64 × 32 is 4 × 4 instructions of 16 × 8.
    float sums[4][4][4] = {};

    static DEVICE float narrow(float value)
    {
        uint32_t bits;
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
        return __uint_as_float(bits);
    }

    DEVICE void accumulate(const float *a_slice, const float *b_slice, int depth)
    {
        int own = threadIdx.x % 4 * PITCH + threadIdx.x % 32 / 4;
        const uint32_t *a = (const uint32_t *)a_slice + own,
                       *b = (const uint32_t *)b_slice + own + threadIdx.x / 32 * 32;
#pragma unroll 1
        for (int line = 0; line < depth * PITCH; line += 8 * PITCH) {
            uint32_t from_a[4][4], from_b[4][2];
#pragma unroll
            for (int i = 0; i < 16; i++)
                from_a[i / 4][i % 4] = a[line + i % 4 / 2 * 4 * PITCH + i / 4 * 16 + i % 2 * 8];
#pragma unroll
            for (int i = 0; i < 8; i++)
                from_b[i / 2][i % 2] = b[line + i % 2 * 4 * PITCH + i / 2 * 8];
#pragma unroll
            for (int i = 0; i < 16; i++) {
                float *d = sums[i / 4][i % 4];
                const uint32_t *x = from_a[i / 4], *y = from_b[i % 4];
                asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
                    "{%0,%1,%2,%3};"
                    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                    : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
            }
        }
    }

    DEVICE void deposit(float *tile) const
    {
        tile += (threadIdx.x / 32 * 32 + threadIdx.x % 4 * 2) * PITCH + threadIdx.x % 32 / 4;
#pragma unroll
        for (int i = 0; i < 64; i++)
            tile[(i / 4 % 4 * 8 + i % 2) * PITCH + i / 16 * 16 + i % 4 / 2 * 8] = sums[i / 16][i / 4 % 4][i % 4];
    }
};

// Computes one tile of a GEMM. An engine keeps the tile's sums in registers: `narrow` prepares an input, `accumulate`
// adds the products of two slices, and `deposit` puts the sums in shared memory, so that one loop writes them all.
template <class Engine> DEVICE void gemm(const blas_product &product)
{
    using T = typename Engine::Number;
    constexpr int DEPTH = Engine::DEPTH, COLUMNS = Engine::COLUMNS;
    static_assert(COLUMNS <= 2 * DEPTH, "the tile must fit where the two slices were");
    __shared__ __align__(32) T lines[2 * DEPTH * PITCH];
    Tile<T> tile(product, COLUMNS);
    int rows = at_most(product.m - tile.row, GEMM_TILE_ROWS), columns = at_most(product.n - tile.column, COLUMNS);
    Engine engine;
#pragma unroll 1
    for (int64_t k = 0; k < tile.depth; k += DEPTH) {
        int depth = at_most(tile.depth - k, DEPTH);
        T *a = lines, *b = lines + DEPTH * PITCH;
        stage<Engine, GEMM_TILE_ROWS>(a, product.a, address_in_batch(product.a, tile.batch, tile.row, k), rows, depth);
        stage<Engine, COLUMNS>(b, product.b, address_in_batch(product.b, tile.batch, tile.column, k), columns, depth);
        __syncthreads();
        engine.accumulate(a, b, depth);
        __syncthreads();
    }
    engine.deposit(lines);
    __syncthreads();
    if (threadIdx.x >= rows)
        return;
    uint64_t to = address_in_batch(product.c, tile.batch, tile.row + threadIdx.x, tile.column);
#pragma unroll 1
    for (int column = 0; column < columns; column++, to += product.c.column_step)
        tile.update(product.c, to, lines[column * PITCH + threadIdx.x]);
}

// Reads several values of any of GEMV's real formats, and looks at the format only once.
template <int COUNT> DEVICE void read_widened(double (&values)[COUNT], uint64_t from, int64_t step, uint32_t format)
{
    if (read_together(values, from, step, format))
        return;
    float narrow[COUNT] = {};
    read_together(narrow, from, step, format);
    for (int i = 0; i < COUNT; i++)
        values[i] = narrow[i];
}

// Computes some rows of a GEMV. Several threads share each row's sum. The lanes of a warp have 32 rows, or one row if
// that is how A lies.
template <class T> DEVICE void gemv(const blas_product &product)
{
    __shared__ T shares[GEMV_THREADS];
    Tile<T> tile(product, 1);
    bool lane_is_row = product.tile_rows == 32;
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int share = lane_is_row ? warp : lane, share_count = lane_is_row ? GEMV_THREADS / 32 : 32;
    int64_t row = tile.row + (lane_is_row ? lane : warp);
    T sum = {};
    if (row < product.m && share < tile.depth) {
        uint64_t a = address_in_batch(product.a, tile.batch, row, share),
                 x = address_in_batch(product.b, tile.batch, 0, share);
        const int64_t a_step = share_count * product.a.column_step, x_step = share_count * product.b.column_step;
        int64_t k = share;
        if constexpr (sizeof(T) != sizeof(Complex)) {
            constexpr int AT_ONCE = 8;
#pragma unroll 1
            for (; k + (AT_ONCE - 1) * share_count < tile.depth; k += AT_ONCE * share_count) {
                T from_a[AT_ONCE], from_x[AT_ONCE];
                read_widened(from_a, a, a_step, product.a.type.format);
                read_widened(from_x, x, x_step, product.b.type.format);
                for (int i = 0; i < AT_ONCE; i++)
                    sum = multiply_add(from_a[i], from_x[i], sum);
                a += AT_ONCE * a_step, x += AT_ONCE * x_step;
            }
        }
#pragma unroll 1
        for (; k < tile.depth; k += share_count) {
            sum = multiply_add(read<T>(a, product.a), read<T>(x, product.b), sum);
            a += a_step, x += x_step;
        }
    }
    shares[threadIdx.x] = sum;
    __syncthreads();
    if (row >= product.m || share)
        return;
#pragma unroll 1
    for (int other = 1; other < share_count; other++)
        sum = sum + shares[threadIdx.x + other * (lane_is_row ? 32 : 1)];
    tile.update(product.c, address_in_batch(product.c, tile.batch, row, 0), sum);
}
