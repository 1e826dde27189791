// Looks keys up in an unbalanced binary search tree. Each thread follows its own path, and stops at its own depth.
// Half of the keys are absent. Exact: integers.
#include "../workloads/workload.h"

constexpr int BLOCK = 256, NONE = -1;

struct Node {
  int key, value, left, right;
};

__host__ __device__ inline int find(const Node* nodes, int key) {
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

__global__ void search(int n, const Node* nodes, const int* keys, int* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = find(nodes, keys[i]);
}

static void search_native(int n, const Node* nodes, const int* keys, int* values) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) values[i] = find(nodes, keys[i]);
}

static std::vector<Node> random_tree(Rng& rng, int size) {
  std::vector<Node> nodes(size);
  for (int i = 0; i < size; i++) {
    nodes[i] = {rng.below(1 << 30), i, NONE, NONE};
    if (i == 0) continue;
    int root = 0, *link = &root;
    while (*link != NONE) link = nodes[i].key < nodes[*link].key ? &nodes[*link].left : &nodes[*link].right;
    *link = i;
  }
  return nodes;
}

int main(int argc, char** argv) {
  Workload w("search", argc, argv);
  const int size = w.pick(5000, 20000, 50000), n = w.pick(30001, 400001, 4000001);
  Rng rng{27};
  std::vector<Node> nodes = random_tree(rng, size);
  std::vector<int> keys(n), values(n);
  for (int& key : keys) key = rng.below(2) ? nodes[rng.below(size)].key : rng.below(1 << 30);
  Node* dnodes = w.upload(nodes);
  int *dkeys = w.upload(keys), *dvalues = w.upload(values);

  w.time_device([&] { search<<<ceil_div(n, BLOCK), BLOCK>>>(n, dnodes, dkeys, dvalues); });
  w.time_native([&] { search_native(n, nodes.data(), keys.data(), values.data()); });
  return w.finish(dvalues, values);
}
