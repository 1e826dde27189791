// The OpenCL form of six workloads' kernels. Each has the name, the parameters and the algorithm of its CUDA kernel, and
// runtime.c launches it in that kernel's place.

// bench/workloads/stencil.cu
kernel void sweep(int n, global const float* in, global float* out) {
  int x = get_global_id(0), y = get_global_id(1);
  global const float* p = in + y * n + x;
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) out[y * n + x] = 0.2f * (p[0] + p[-1] + p[1] + p[-n] + p[n]);
}

// bench/wider/search.cu
enum { NONE = -1 };

typedef struct {
  int key, value, left, right;
} Node;

static int find(global const Node* nodes, int key) {
  int at = 0;
  while (at != NONE) {
    if (key == nodes[at].key) return nodes[at].value;
    if (key < nodes[at].key)
      at = nodes[at].left;
    else
      at = nodes[at].right;
  }
  return NONE;
}

kernel void search(int n, global const Node* nodes, global const int* keys, global int* values) {
  int i = get_global_id(0);
  if (i < n) values[i] = find(nodes, keys[i]);
}

// bench/wider/scan.cu
enum { SCAN_BLOCK = 256, ITEMS = 2 * SCAN_BLOCK };

kernel void scan_blocks(int n, global uint* data, global uint* totals) {
  local uint tree[ITEMS];
  int t = get_local_id(0), first = get_group_id(0) * ITEMS + t, second = first + SCAN_BLOCK;
  tree[t] = first < n ? data[first] : 0;
  tree[t + SCAN_BLOCK] = second < n ? data[second] : 0;

  int stride = 1;
  for (int active = SCAN_BLOCK; active > 0; active /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < active) tree[stride * (2 * t + 2) - 1] += tree[stride * (2 * t + 1) - 1];
    stride *= 2;
  }
  if (t == 0) {
    totals[get_group_id(0)] = tree[ITEMS - 1];
    tree[ITEMS - 1] = 0;
  }
  for (int active = 1; active <= SCAN_BLOCK; active *= 2) {
    stride /= 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < active) {
      int left = stride * (2 * t + 1) - 1, right = left + stride;
      uint carried = tree[left];
      tree[left] = tree[right];
      tree[right] += carried;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (first < n) data[first] = tree[t];
  if (second < n) data[second] = tree[t + SCAN_BLOCK];
}

kernel void add_offsets(int n, global uint* data, global const uint* offsets) {
  int first = get_group_id(0) * ITEMS + get_local_id(0), second = first + SCAN_BLOCK;
  if (first < n) data[first] += offsets[get_group_id(0)];
  if (second < n) data[second] += offsets[get_group_id(0)];
}

// bench/wider/sobel.cu
kernel void sobel(int width, int height, global const uchar* in, global uchar* out) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  global const uchar *above = in + max(y - 1, 0) * width, *below = in + min(y + 1, height - 1) * width;
  global const uchar* row = in + y * width;
  int left = max(x - 1, 0), right = min(x + 1, width - 1);
  int dx = above[right] + 2 * row[right] + below[right] - above[left] - 2 * row[left] - below[left];
  int dy = below[left] + 2 * below[x] + below[right] - above[left] - 2 * above[x] - above[right];
  int size = (abs(dx) + abs(dy)) / 4;
  out[y * width + x] = size < 255 ? size : 255;
}

// bench/wider/transpose.cu
enum { SIDE = 32, BLOCK_ROWS = 8 };

kernel void transpose(int width, int height, global const float* in, global float* out) {
  local float tile[SIDE][SIDE + 1];
  int tx = get_local_id(0), ty = get_local_id(1);
  int x = get_group_id(0) * SIDE + tx, y = get_group_id(1) * SIDE + ty;
  for (int j = 0; j < SIDE; j += BLOCK_ROWS)
    if (x < width && y + j < height) tile[ty + j][tx] = in[(y + j) * width + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  x = get_group_id(1) * SIDE + tx;
  y = get_group_id(0) * SIDE + ty;
  for (int j = 0; j < SIDE; j += BLOCK_ROWS)
    if (x < height && y + j < width) out[(y + j) * height + x] = tile[tx][ty + j];
}

// bench/wider/gemm.cu. The pragmas unroll the loops that nvcc unrolls unasked.
enum { TILE = 128, DEPTH = 8, OWN = 8 };

kernel void gemm(int n, global const float* a, global const float* b, global float* c) {
  local float as[DEPTH][TILE] __attribute__((aligned(16))), bs[DEPTH][TILE] __attribute__((aligned(16)));
  const int t = get_local_id(0), top = t / (TILE / OWN) * OWN, left = t % (TILE / OWN) * OWN;
  const int a_row = t / (DEPTH / 4), a_column = t % (DEPTH / 4) * 4;
  const int b_row = t / (TILE / 4), b_column = t % (TILE / 4) * 4;
  a += get_group_id(1) * TILE * n;
  b += get_group_id(0) * TILE;
  c += get_group_id(1) * TILE * n + get_group_id(0) * TILE;

  float sums[OWN][OWN] = {{0}};
  for (int depth = 0; depth < n; depth += DEPTH) {
    float4 four = *(global const float4*)(a + a_row * n + depth + a_column);
    as[a_column][a_row] = four.x;
    as[a_column + 1][a_row] = four.y;
    as[a_column + 2][a_row] = four.z;
    as[a_column + 3][a_row] = four.w;
    *(local float4*)&bs[b_row][b_column] = *(global const float4*)(b + (depth + b_row) * n + b_column);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
#pragma unroll
      for (int i = 0; i < OWN; i++)
#pragma unroll
        for (int j = 0; j < OWN; j++) sums[i][j] = fma(as[k][top + i], bs[k][left + j], sums[i][j]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#pragma unroll
  for (int i = 0; i < OWN; i++)
#pragma unroll
    for (int j = 0; j < OWN; j += 4)
      *(global float4*)(c + (top + i) * n + left + j) =
          (float4)(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}
