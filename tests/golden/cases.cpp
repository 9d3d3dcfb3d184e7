#include "tests/golden/cases.h"

#include <fmt/format.h>

#include "target/gpu.h"

namespace hone::test {
namespace {

constexpr const char* dense = R"(
  input X: f32[13, 40]
  weight W: f32[40, 20]
  weight B: f32[20]
  let P[i < 13, j < 20] = sum(k < 40) X[i, k] * W[k, j]
  output Y[i < 13, j < 20] = max(P[i, j] + B[j], 0))";

constexpr const char* softmax = R"(
  input X: f32[6, 72]
  let Top[i < 6] = max(j < 72) X[i, j]
  let Total[i < 6] = sum(j < 72) exp(X[i, j] - Top[i])
  output Y[i < 6, j < 72] = exp(X[i, j] - Top[i]) / Total[i])";

constexpr const char* convolution = R"(
  input X: f32[10, 6]
  input F: f32[3, 6, 4]
  output Y[l < 10, o < 4] = sum(r < 3, c < 6) pad(X[l + r - 1, c], 0) * F[r, c, o])";

constexpr const char* bytes = R"(
  input X: i8[2, 10]
  weight W: i8[10, 32]
  output Y[i < 2, j < 32] = sum(k < 10) i32(X[i, k]) * i32(W[k, j]))";

constexpr const char* halves = R"(
  input A: f16[40, 64]
  input B: f16[64, 32]
  output Y[i < 40, j < 32] = sum(k < 64) f32(A[i, k]) * f32(B[k, j]))";

constexpr const char* operations = R"(
  input A: f32[4]
  input D: f64[4]
  input H: f16[4]
  input G: bf16[4]
  input N: i32[4]
  input U: u8[4]
  output Single[i < 4] = log(abs(A[i])) + tanh(A[i]) * erf(A[i]) - sigmoid(-A[i]) / sqrt(A[i] % 3) + tf32(A[3 - i])
  output Double[i < 4] = pow(floor(D[i]), round(D[3 - i])) + minimum(exp(D[i]), maximum(D[i / 2], 0.5))
  output Half[i < 4] = min(H[i] * H[i % 2] + 1.5, f16(G[i] - G[0]))
  output Whole[i < 4] = select(N[i] < 2 and not U[i] == 1 or A[i] != 0, -N[i] / N[0], abs(N[i]) % 5) + i32(A[i])
  output Bytes[i < 4] = max(min(U[i], u8(A[i])), gather(U[N[i] + i32(i)])) * u8(A[i] <= 1))";

constexpr const char* dense_trace = R"(
  fuse_epilogue tensor=4 producer=3
  tile tensor=4 axis=0 sizes=8,2
  tile tensor=4 axis=1 sizes=16
  vectorize tensor=4 axis=1 lanes=8
  parallel tensor=4 loops=1 jobs=2
  pack tensor=4 operand=1 depth=-1
  prefetch tensor=4 operand=1)";

constexpr const char* softmax_trace = R"(
  tile tensor=3 axis=1 sizes=16
  vectorize tensor=3 axis=1 lanes=16
  parallel tensor=3 loops=1 jobs=1
  compute_at tensor=2 host=3 depth=1
  tile tensor=2 axis=1 sizes=16
  vectorize tensor=2 axis=1 lanes=16
  compute_at tensor=1 host=3 depth=1
  tile tensor=1 axis=1 sizes=16
  vectorize tensor=1 axis=1 lanes=16)";

constexpr const char* convolution_trace = R"(
  tile tensor=2 axis=0 sizes=2
  tile tensor=2 axis=1 sizes=4
  tile tensor=2 axis=3 sizes=3,1
  reorder tensor=2 axes=3,0,2,3
  vectorize tensor=2 axis=1 lanes=4
  border tensor=2 mode=2
  pack tensor=2 operand=1 depth=1
  cache_write tensor=2)";

std::string dot_trace(int lanes) {
  return fmt::format(
      "dot tensor=2 axis=2 left=4 right=3\ntile tensor=2 axis=1 sizes=32\n"
      "vectorize tensor=2 axis=1 lanes={}",
      lanes);
}

constexpr const char* gemm_trace = R"(
  fuse_epilogue tensor=4 producer=3
  product tensor=4 warps_m=1 warps_n=1 items_m=2 items_n=4 depth=8 lanes_m=4
  share tensor=4 factor=0 along_k=0 vector=4 async=0
  share tensor=4 factor=1 along_k=0 vector=4 async=1
  pipeline tensor=4 stages=2 group=2 resident=1)";

constexpr const char* mma_trace = R"(
  mma tensor=2 warps_m=2 warps_n=1 items_m=1 items_n=2 depth=32
  share tensor=2 factor=0 along_k=1 vector=8 async=1
  share tensor=2 factor=1 along_k=0 vector=8 async=1
  pipeline tensor=2 stages=3 group=1 resident=2)";

constexpr const char* rows_trace = R"(
  fuse_rows tensor=3 rank=1
  bind tensor=3 threads=128 team=64 vector=2 unroll=2)";

Target cpu(const Processor& processor) { return make_cpu_target(processor, {}, 2); }

}  // namespace

std::vector<GoldenCase> golden_cases() {
  const Target avx2 = cpu({"x86_64-unknown-linux-gnu", "znver3", "x86-64-v3"});
  const Target avx512 = cpu({"x86_64-unknown-linux-gnu", "icelake-server", "x86-64-v4", {"avx512vnni"}});
  const Target neon = cpu({aarch64_triple, "cortex-a76", "neon", {"dotprod", "fullfp16"}});
  const Target hvx = cpu({hexagon_triple, "hexagonv66", "hvx"});
  const Machine device = typical_gpu("sm_80");
  const Target gpu = make_cuda_target(device.processor, device.hardware);
  return {{"dense-avx2", avx2, dense, dense_trace},
          {"softmax-avx512", avx512, softmax, softmax_trace},
          {"convolution-neon", neon, convolution, convolution_trace},
          {"bytes-avx512", avx512, bytes, dot_trace(16)},
          {"bytes-hvx", hvx, bytes, dot_trace(32)},
          {"operations-neon", neon, operations, ""},
          {"dense-cuda", gpu, dense, gemm_trace},
          {"halves-cuda", gpu, halves, mma_trace},
          {"softmax-cuda", gpu, softmax, rows_trace},
          {"operations-cuda", gpu, operations, "bind tensor=6 threads=32 team=1 vector=1 unroll=1"}};
}

}  // namespace hone::test
