#include "backend/cuda/prelude.h"

#include <fmt/format.h>

#include <ranges>

#include "support/ranges.h"

namespace hone::cuda {
namespace {

constexpr std::string_view types = R"(typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };
)";

Helper pair_helper(std::string_view type) {
  return {fmt::format("pair_of_{}(", type), fmt::format(R"(__device__ inline u32 pair_of_{0}(f32 low, f32 high) {{
#if __CUDA_ARCH__ < 800
  return to_{0}(low).bits | u32(to_{0}(high).bits) << 16;
#else
  u32 pair;
  asm("cvt.rn.{0}x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#endif
}})",
                                                        type)};
}

const std::vector<Helper>& helpers() {
  static const std::vector<Helper> all{
      {"u16", "typedef unsigned short u16;"},
      {"hone_shared", "extern __shared__ __align__(16) unsigned char hone_shared[];"},
      {"div_by<", R"(template <i64 N> __device__ inline int div_by(int x) { return int(u32(x) / u32(N)); }
template <i64 N> __device__ inline i64 div_by(i64 x) { return i64(u64(x) / u64(N)); })"},
      {"mod_by<", R"(template <i64 N> __device__ inline int mod_by(int x) { return int(u32(x) % u32(N)); }
template <i64 N> __device__ inline i64 mod_by(i64 x) { return i64(u64(x) % u64(N)); })"},
      {"smaller", "template <class T> __device__ inline T smaller(T a, T b) { return a < b ? a : b; }"},
      {"larger", "template <class T> __device__ inline T larger(T a, T b) { return a > b ? a : b; }"},
      {"minimum(", "template <class T> __device__ inline T minimum(T a, T b) { return b < a || b != b ? b : a; }"},
      {"maximum(", "template <class T> __device__ inline T maximum(T a, T b) { return b > a || b != b ? b : a; }"},
      {"magnitude(", "template <class T> __device__ inline T magnitude(T a) { return a < 0 ? T(0 - u64(a)) : a; }"},
      {"floor_quotient(", R"(template <class T> __device__ inline T floor_quotient(T a, T b) {
  if (b == 0 || i64(b) == -1) return b == 0 ? T(0) : T(0 - u64(a));
  return T(a / b - (a % b != 0 && (a < 0) != (b < 0)));
})"},
      {"floor_remainder(", R"(template <class T> __device__ inline T floor_remainder(T a, T b) {
  if (b == 0 || i64(b) == -1) return T(0);
  return T(a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0));
})"},
      {"shifted_left(",
       "__device__ inline u64 shifted_left(i64 a, i64 n) { return n < 0 || n > 63 ? 0 : u64(a) << n; }"},
      {"shifted_right(",
       "__device__ inline i64 shifted_right(i64 a, i64 n) { return a >> (n < 0 || n > 63 ? 63 : n); }"},
      {"signed_like(", R"(template <class T> __device__ inline T signed_like(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
})"},
      {"real_remainder(",
       R"(__device__ inline f32 real_remainder(f32 a, f32 b) { return signed_like(fmodf(a, b), b); }
__device__ inline f64 real_remainder(f64 a, f64 b) { return signed_like(fmod(a, b), b); })"},
      {"saturated(", R"(template <class F, class T> __device__ inline T saturated(F x, T low, T high) {
  return x != x ? T(0) : x <= F(low) ? low : x >= F(high) ? high : T(x);
})"},
      {"from_f16(", R"(__device__ inline f32 from_f16(f16 x) {
  f32 y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
})"},
      {"from_bf16(", "__device__ inline f32 from_bf16(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }"},
      {"to_f16(", R"(__device__ inline f16 to_f16(f32 x) {
  f16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  return y;
})"},
      {"to_bf16(", R"(__device__ inline bf16 to_bf16(f32 x) {
#if __CUDA_ARCH__ < 800
  const u32 bits = __float_as_uint(x);
  return {u16(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#else
  bf16 y;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  return y;
#endif
})"},
      pair_helper("f16"),
      pair_helper("bf16"),
      {"exp_below(",
       R"(// The difference is rounded by itself, so that it is 0 for equal values however large they are.
__device__ inline f32 exp_below(f32 x, f32 top) {
  f32 y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(__fsub_rn(x, top) * 1.442695041f));
  return y;
})"},
      {"tf32_bits(", R"(__device__ inline u32 tf32_bits(f32 x) {
#if __CUDA_ARCH__ < 800
  return __float_as_uint(x) + (x == x ? 0x1000 : 0);
#else
  u32 y;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(y) : "f"(x));
  return y;
#endif
})"},
      {"to_tf32(",
       "__device__ inline f32 to_tf32(f32 x) { return x != x ? x : __uint_as_float(tf32_bits(x) & ~0x1fffu); }"},
      {"round_to_tf32(", R"(template <int N> __device__ inline void round_to_tf32(u32 (&fragments)[N][4]) {
#pragma unroll
  for (int at = 0; at < 4 * N; ++at) fragments[at / 4][at % 4] = tf32_bits(__uint_as_float(fragments[at / 4][at % 4]));
})"},
      {"from_lane(", R"(template <class T> __device__ inline T from_lane(T x, int distance) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &x, sizeof(T));
  for (u32& word : words) word = __shfl_xor_sync(0xffffffffu, word, distance);
  memcpy(&x, words, sizeof(T));
  return x;
})"},
      {"Pack<",
       R"(template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };)"},
      {"load_pack<", R"(template <int N, class T> __device__ inline Pack<T, N> load_pack(const T* from) {
#ifdef HONE_UNALIGNED
  Pack<T, N> pack;
  for (int at = 0; at < N; ++at) pack.at[at] = from[at];
  return pack;
#else
  return *(const Pack<T, N>*)from;
#endif
})"},
      {"load_words<",
       R"(// Whole words leave the compiler no reason to take them apart, and so to wait for them, before they are used.
template <int BYTES> struct Words { using Type = Pack<u32, BYTES / 4>; };
template <> struct Words<2> { using Type = unsigned short; };
template <> struct Words<1> { using Type = u8; };
template <int N, class T> __device__ inline typename Words<N * sizeof(T)>::Type load_words(const T* from, bool wanted) {
  typename Words<N * sizeof(T)>::Type words{};
#ifdef HONE_UNALIGNED
  if (wanted) {
    const auto pack = load_pack<N>(from);
    memcpy(&words, &pack, sizeof pack);
  }
#else
  if (wanted) words = *(const decltype(words)*)from;
#endif
  return words;
}
template <class T, int N> __device__ inline Pack<T, N> as_pack(typename Words<N * sizeof(T)>::Type words) {
  Pack<T, N> pack;
  memcpy(&pack, &words, sizeof pack);
  return pack;
})"},
      {"store_pack(", R"(template <class T, int N> __device__ inline void store_pack(T* to, Pack<T, N> pack) {
#ifdef HONE_UNALIGNED
  for (int at = 0; at < N; ++at) to[at] = pack.at[at];
#else
  *(Pack<T, N>*)to = pack;
#endif
})"}};
  return all;
}

}  // namespace

std::string prelude_for(const std::string& code) {
  std::string used;
  std::vector<Helper> all = helpers();
  append_all(all, tile_helpers());
  for (const auto& [use, text] : std::views::reverse(all)) {
    if (code.find(use) != std::string::npos || used.find(use) != std::string::npos)
      used.insert(0, "\n" + text + "\n");
  }
  return std::string(types) + used;
}

}  // namespace hone::cuda
