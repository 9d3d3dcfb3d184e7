#pragma once

/// What CUDA text, compiled for the host, calls in the emulator. It includes nothing, so that it compiles quickly.
namespace emulator {

struct Operand {
  char constraint;
  unsigned size;
  void* output;  ///< Null for an input.
  unsigned long long bits;
};

unsigned thread_index();
unsigned block_index();
void barrier();
void warp_barrier();
unsigned shuffle_xor(unsigned mask, unsigned value, int distance);
unsigned long shared_offset(const void* place);
/// Carries out one inline PTX statement.
void instruction(const char* text, const Operand* operands, int count);
/// The compiler's instrumentation reports every load and store, with its place in the code.
void access(const void* site, const void* place, unsigned long bytes, bool write);
void undefined(const char* what);

}  // namespace emulator

extern "C" unsigned char hone_shared[];
