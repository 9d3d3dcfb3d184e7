// The types and helpers of the C that Hone generates. It is GNU C with OpenMP.
#include <math.h>
#include <stdbool.h>

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16, f16, bf16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

int omp_get_thread_num(void);
int omp_get_num_threads(void);

// clang-format off
#define BITS(From, To, value) ((union { From from; To to; }){(value)}.to)
// Evaluates x and y once each, as a and b, and gives the result the type of a.
#define WITH(x, y, result) ({ __auto_type a = (x); __auto_type b = (y); (__typeof__(a))(result); })
// clang-format on
#define smaller(x, y) WITH(x, y, a < b ? a : b)
#define larger(x, y) WITH(x, y, a > b ? a : b)
#define minimum(x, y) WITH(x, y, b < a || b != b ? b : a)
#define maximum(x, y) WITH(x, y, b > a || b != b ? b : a)
#define magnitude(x) WITH(x, 0, a < b ? 0 - (u64)a : (u64)a)
#define floor_quotient(x, y) WITH(x, y, quotient(a, b))
#define floor_remainder(x, y) WITH(x, y, rest(a, b))
#define real_remainder(x, y) WITH(x, y, real_rest(a, b))
#define saturated(x, low, high) ((__typeof__(low))saturate(x, low, high))
#define from_f16(bits) ((f32)BITS(u16, _Float16, bits))
#define to_f16(value) BITS(_Float16, u16, (_Float16)(value))
// The C library's own keep a loop from being vectorised.
#define fmin smaller
#define fminf smaller
#define fmax larger
#define fmaxf larger
// A compiler does not fuse a product with an addition across a test of it, and can still make vectors of both.
#define rounded(x) WITH(x, NAN, a == a ? a : b)

static inline f32 from_bf16(bf16 bits) { return BITS(u32, f32, (u32)bits << 16); }
static inline bf16 to_bf16(f32 x) {
  const u32 bits = BITS(f32, u32, x);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
static inline f32 to_tf32(f32 x) { return x != x ? x : BITS(u32, f32, (BITS(f32, u32, x) + 0x1000) & ~0x1FFFU); }
static inline i64 quotient(i64 a, i64 b) {
  return b == 0 ? 0 : b == -1 ? (i64)(0 - (u64)a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline i64 rest(i64 a, i64 b) {
  return b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
static inline u64 shifted_left(i64 a, i64 count) { return count < 0 || count > 63 ? 0 : (u64)a << count; }
static inline i64 shifted_right(i64 a, i64 count) { return a >> (count < 0 || count > 63 ? 63 : count); }

static inline f64 real_rest(f64 a, f64 b) {
  const f64 r = fmod(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}
static inline i64 saturate(f64 x, i64 low, i64 high) {
  return x != x ? 0 : x <= (f64)low ? low : x >= (f64)high ? high : (i64)x;
}
