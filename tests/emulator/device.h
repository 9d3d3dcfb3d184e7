// Goes in front of generated CUDA text, to make it C++ for the host.
#include "hooks.h"

#define __device__
#define __global__
#define __shared__
#define __align__(bytes)
#define __launch_bounds__(...)
#define __syncthreads emulator::barrier
#define __syncwarp emulator::warp_barrier
#define __shfl_xor_sync emulator::shuffle_xor
#define __cvta_generic_to_shared emulator::shared_offset
#define __uint_as_float(bits) __builtin_bit_cast(float, unsigned(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, float(value))
#define __builtin_assume(fact) ((fact) ? void() : emulator::undefined("a false assumption"))
#define __fsub_rn(a, b) ((a) - (b))
#define __fmul_rn(a, b) ((a) * (b))
#define __dmul_rn(a, b) ((a) * (b))
#define memcpy __builtin_memcpy
#define threadIdx (emulator::Position{emulator::thread_index()})
#define blockIdx (emulator::Position{emulator::block_index()})

// clang-format off
#define UNARY(name) extern "C" double name(double); extern "C" float name##f(float);
#define BINARY(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
UNARY(fabs) UNARY(sqrt) UNARY(exp) UNARY(log) UNARY(tanh) UNARY(erf) UNARY(sin) UNARY(cos)
UNARY(atan) UNARY(floor) UNARY(rint)
BINARY(fmin) BINARY(fmax) BINARY(fmod) BINARY(pow)

// In place of the sanitizers' own libraries.
#define UNCHECKED __attribute__((no_sanitize("thread", "undefined")))
#define HOOK extern "C" __attribute__((visibility("hidden"))) UNCHECKED void
#define ACCESSES(bytes) \
  HOOK __tsan_read##bytes(void* place) { emulator::access(__builtin_return_address(0), place, bytes, false); } \
  HOOK __tsan_write##bytes(void* place) { emulator::access(__builtin_return_address(0), place, bytes, true); }
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
HOOK __tsan_read_range(void* place, long bytes) { emulator::access(__builtin_return_address(0), place, bytes, false); }
HOOK __tsan_write_range(void* place, long bytes) { emulator::access(__builtin_return_address(0), place, bytes, true); }
HOOK __tsan_init() {}
HOOK __ubsan_handle_type_mismatch_v1(void*, void*) { emulator::undefined("a misaligned access"); }
HOOK __ubsan_handle_out_of_bounds(void*, void*) { emulator::undefined("an index outside a local array"); }
HOOK __ubsan_handle_add_overflow(void*, void*, void*) { emulator::undefined("a signed overflow"); }
HOOK __ubsan_handle_sub_overflow(void*, void*, void*) { emulator::undefined("a signed overflow"); }
HOOK __ubsan_handle_mul_overflow(void*, void*, void*) { emulator::undefined("a signed overflow"); }
HOOK __ubsan_handle_negate_overflow(void*, void*) { emulator::undefined("a signed overflow"); }
HOOK __ubsan_handle_divrem_overflow(void*, void*, void*) { emulator::undefined("a signed overflow"); }
// clang-format on

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned places) {
  const unsigned long long both = static_cast<unsigned long long>(high) << 32 | low;
  unsigned result = 0;
  for (int at = 0; at < 4; ++at) result |= (both >> 8 * (places >> 4 * at & 7) & 0xFF) << 8 * at;
  return result;
}

namespace emulator {

struct Position {
  unsigned x;
};

template <class T>
UNCHECKED Operand input(char constraint, T value) {
  Operand operand{constraint, sizeof(T), nullptr, 0};
  memcpy(&operand.bits, &value, sizeof(T));
  return operand;
}

template <class T>
UNCHECKED Operand output(char constraint, T& place) {
  Operand operand = input(constraint, place);
  operand.output = &place;
  return operand;
}

template <class... Operands>
UNCHECKED void ptx(const char* text, Operands... operands) {
  const Operand all[] = {operands..., {}};
  instruction(text, all, sizeof...(operands));
}

template <class T>
UNCHECKED T parameter(const void* bytes) {
  T value;
  memcpy(&value, bytes, sizeof(T));
  return value;
}

template <class... Parameters>
UNCHECKED void call(void (*kernel)(Parameters...), void** parameters) {
  struct InOrder {
    UNCHECKED InOrder(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  InOrder{kernel, parameter<Parameters>(*parameters++)...};
}

template <class... Parameters>
constexpr int sizes[] = {sizeof(Parameters)..., 0};

template <class... Parameters>
constexpr const int* parameter_bytes(void (*)(Parameters...)) {
  return sizes<Parameters...>;
}

}  // namespace emulator
