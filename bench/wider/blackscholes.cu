// Black and Scholes's prices of European calls and puts, with each side's own logf, expf, sqrtf and erfcf.
// Those differ in their last places, so prices of up to 100 agree to 0.001.
#include "../workloads/workload.h"

constexpr int BLOCK = 128;
constexpr float RATE = 0.02f;

__host__ __device__ inline float normal_cdf(float x) { return 0.5f * erfcf(-x * float(M_SQRT1_2)); }

__host__ __device__ inline void price(float spot, float strike, float years, float volatility, float* call,
                                      float* put) {
  float spread = volatility * sqrtf(years);
  float d1 = (logf(spot / strike) + (RATE + 0.5f * volatility * volatility) * years) / spread;
  float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread);
  float discounted = strike * expf(-RATE * years);
  *call = spot * n1 - discounted * n2;
  *put = discounted * (1 - n2) - spot * (1 - n1);
}

__global__ void blackscholes(int n, const float* spot, const float* strike, const float* years, float volatility,
                             float* calls, float* puts) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) price(spot[i], strike[i], years[i], volatility, &calls[i], &puts[i]);
}

static void blackscholes_native(int n, const float* spot, const float* strike, const float* years, float volatility,
                                float* calls, float* puts) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) price(spot[i], strike[i], years[i], volatility, &calls[i], &puts[i]);
}

static std::vector<float> between(Rng& rng, int n, float low, float high) {
  std::vector<float> v = rng.floats(n);
  for (float& x : v) x = low + (x + 1) / 2 * (high - low);
  return v;
}

int main(int argc, char** argv) {
  Workload w("blackscholes", argc, argv);
  const int n = w.pick(30001, 500001, 2000001), repeats = w.pick(2, 3, 4);
  Rng rng{26};
  std::vector<float> spot = between(rng, n, 5, 30), strike = between(rng, n, 1, 100);
  std::vector<float> years = between(rng, n, 0.25f, 10), prices(2 * n);
  float *dspot = w.upload(spot), *dstrike = w.upload(strike), *dyears = w.upload(years), *dprices = w.upload(prices);

  w.time_device([&] {
    for (int r = 0; r < repeats; r++)
      blackscholes<<<ceil_div(n, BLOCK), BLOCK>>>(n, dspot, dstrike, dyears, 0.3f + 0.01f * r, dprices, dprices + n);
  });
  w.time_native([&] {
    for (int r = 0; r < repeats; r++)
      blackscholes_native(n, spot.data(), strike.data(), years.data(), 0.3f + 0.01f * r, &prices[0], &prices[n]);
  });
  return w.finish(dprices, prices, 1e-3);
}
