#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "support/arithmetic.h"

namespace hone {

constexpr const char* gpu_triple = "nvptx64-nvidia-cuda";
constexpr const char* aarch64_triple = "aarch64-unknown-linux-gnu";
constexpr const char* hexagon_triple = "hexagon-unknown-linux-musl";

enum class Architecture : std::uint8_t { x86, aarch64, hexagon, gpu };

/// What the processors of an architecture can do. Code asks for these, and not which processor it has.
struct Capabilities {
  bool moves_lanes = true;            ///< Gathering, scattering and transposing the lanes of vectors is cheap.
  bool partial_vectors = true;        ///< LLVM's code for a part of a vector touches no memory beyond that part.
  bool divides_64_bits = true;        ///< With an instruction, and not with a call.
  bool rounds_floats = true;          ///< Likewise.
  bool runs_linux = true;             ///< So that there are shared libraries, mapped files and threads.
  double addressable_bytes = 0x1p63;  ///< For a kernel's tensors.
};

/// A processor as the compiler knows it.
struct Processor {
  std::string triple;
  std::string name;             ///< LLVM's name, which steers instruction scheduling.
  std::string instruction_set;  ///< x86-64, x86-64-v2, x86-64-v3, x86-64-v4, neon or hvx.
  /// What code may use beyond that, by LLVM's names.
  std::vector<std::string> extensions = {};

  Architecture architecture() const;
  Capabilities capabilities() const;
  int widest_vector_bytes() const;
  bool has(std::string_view extension) const;
  /// Whether its instruction set is that one, or a later one of the same architecture.
  bool includes(std::string_view other_set) const;
  /// Its name is then an architecture such as sm_90, or empty for any.
  bool is_gpu() const { return triple == gpu_triple; }
};

/// The machine that times candidates.
struct Hardware {
  std::string model;
  int cores = 1;    ///< Physical cores that this process may use.
  int threads = 1;  ///< Hardware threads, likewise.
  i64 memory_bytes = i64{4} << 30;
  i64 l1_bytes = 32 << 10;
  i64 l2_bytes = 512 << 10;
  i64 l3_bytes = 8 << 20;

  // Of a GPU, whose cores are its multiprocessors.
  int resident_threads = 0;  ///< On each of them.
  i64 shared_bytes = 0;      ///< The most that a block can have.

  int megahertz = 2500;  ///< Only for estimates.
  i64 vtcm_bytes = 0;
  int l3_count = 1;  ///< A large processor has several, each for some of its cores.

  /// Threads are spread evenly over the cores, and so over these caches.
  int l3_used_by(int thread_count) const { return std::min(l3_count, thread_count); }
};

/// What a search needs to know about where the kernel will run. The search itself is the same for every target.
struct Target {
  Processor processor;
  Hardware hardware;
  int threads = 1;

  int vector_bytes = 16;
  int vector_registers = 16;
  bool fused_multiply_add = false;
  bool masked_loads = false;   ///< Of 32-bit and 64-bit elements, and about as fast as plain ones.
  bool masked_stores = false;  ///< Likewise.

  int max_chunks_per_core = 16;
  i64 max_tile_operations = 1200;  ///< Bounds the time to compile.
  std::vector<std::string> graph_rules;
  std::vector<std::string> stage_rules;
  std::vector<std::string> postprocessors;
  std::map<std::string, double> mutators;  ///< Each with its probability.
  bool narrow_integer_vectors_only = false;
  bool cold_weights = false;  ///< The weights are in no cache when a call starts, as in a large model.
  bool cold_inputs = false;   ///< Nor are the inputs, as with a decoder's cache. Only the search rules look at it.
  bool uses_openmp = false;   ///< For code that a plug-in links, and so has no thread pool of Hone's.

  bool is_gpu() const { return processor.is_gpu(); }
  /// Times are comparable only within one identity.
  std::string identity() const;
};

Target make_cpu_target(const Processor& processor, const Hardware& hardware, int threads);

/// Whether qemu can run its code. Version 7.2 knows no Hexagon after V67.
bool is_checkable(const Processor& processor);

/// Whether `present` has the instruction set of `wanted`. A search can do without extensions that it lacks.
bool can_run(const Processor& present, const Processor& wanted);

Hardware detect_hardware();
/// The cores that this process may use, each with the numbers of its hardware threads.
std::vector<std::vector<int>> allowed_cores();

}  // namespace hone
