// Wrappers for the PTX instructions that move and multiply tiles.
#include <fmt/format.h>

#include "backend/cuda/prelude.h"

namespace hone::cuda {
namespace {

/// sm_75 has only smaller matrices, whose fragments are parts of the usual ones.
std::string turing_mma(std::string_view a, std::string_view b) {
  if (a == "f16") {
    return R"(  for (int k = 0; k < 2; ++k)
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(k ? b1 : b0));)";
  }
  return fmt::format(R"(  for (int at = 0; at < 4; ++at)
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.{}.{}.s32 {{%0,%1}}, {{%2}}, {{%3}}, {{%0,%1}};"
        : "+r"(c[at % 2 * 2]), "+r"(c[at % 2 * 2 + 1]) : "r"(a[at]), "r"(at < 2 ? b0 : b1));)",
                     a, b);
}

Helper mma_helper(std::string_view a, std::string_view b) {
  const bool integers = a.ends_with('8');
  const int depth = integers ? 32 : a == "tf32" ? 8 : 16;
  std::string body = fmt::format(
      R"(  asm volatile("mma.sync.aligned.m16n8k{2}.row.col.{3}.{0}.{1}.{3} {{%0,%1,%2,%3}}, {{%4,%5,%6,%7}}, {{%8,%9}}, {{%0,%1,%2,%3}};"
      : "+{4}"(c[0]), "+{4}"(c[1]), "+{4}"(c[2]), "+{4}"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));)",
      a, b, depth, integers ? "s32" : "f32", integers ? 'r' : 'f');
  if (integers || a == "f16")
    body = fmt::format("#if __CUDA_ARCH__ < 800\n#pragma unroll\n{}\n#else\n{}\n#endif", turing_mma(a, b), body);
  return {fmt::format("mma_{}_{}(", a, b),
          fmt::format("__device__ inline void mma_{}_{}({} (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {{\n{}\n}}",
                      a, b, integers ? "i32" : "f32", body)};
}

Helper ldmatrix_helper(std::string_view name, std::string_view modifier) {
  return {fmt::format("{}(", name), fmt::format(R"(__device__ inline void {}(u32 (&r)[4], const void* row) {{
  asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0,%1,%2,%3}}, [%4];"
      : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(row)) : "memory");
}})",
                                                name, modifier)};
}

}  // namespace

std::vector<Helper> tile_helpers() {
  return {
      {"shared_address(",
       "__device__ inline u32 shared_address(const void* place) { return u32(__cvta_generic_to_shared(place)); }"},
      {"copy_async<", R"(// Fills in zeros where the elements are not wanted.
template <int N, class T> __device__ inline void copy_async(void* to, const T* from, bool wanted) {
#ifdef HONE_UNALIGNED
  for (int at = 0; at < N; ++at) ((T*)to)[at] = wanted ? from[at] : T{};
#else
  const int bytes = wanted ? N * sizeof(T) : 0;
  if constexpr (N * sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(shared_address(to)), "l"(from), "r"(bytes) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
        : : "r"(shared_address(to)), "l"(from), "n"(N * sizeof(T)), "r"(bytes) : "memory");
  }
#endif
}
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }
template <int LEFT> __device__ inline void await_copies() { asm volatile("cp.async.wait_group %0;" : : "n"(LEFT) : "memory"); })"},
      {"byte_of_each(", R"(// Two adjacent places share their first two permutations.
__device__ inline u32 byte_of_each(u32 a, u32 b, u32 c, u32 d, int place) {
  const u32 pairs = place < 2 ? 0x5140 : 0x7362;
  return __byte_perm(__byte_perm(a, b, pairs), __byte_perm(c, d, pairs), place % 2 == 0 ? 0x5410 : 0x7632);
})"},
      ldmatrix_helper("load_matrices", ""),
      ldmatrix_helper("load_transposed", ".trans"),
      mma_helper("f16", "f16"),
      mma_helper("bf16", "bf16"),
      mma_helper("tf32", "tf32"),
      mma_helper("s8", "s8"),
      mma_helper("s8", "u8"),
      mma_helper("u8", "s8"),
      mma_helper("u8", "u8")};
}

}  // namespace hone::cuda
