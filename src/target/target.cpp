#include "target/target.h"

#include <fmt/format.h>

#include <array>
#include <stdexcept>

namespace hone {
namespace {

struct InstructionSet {
  std::string_view name;
  int vector_bytes;
  int vector_registers;
  bool fused_multiply_add;
  bool masked_loads;
  bool masked_stores;
};

/// Within an architecture, each set includes those before it. AVX2 has masked stores, but they are slow on AMD.
constexpr std::array<InstructionSet, 6> instruction_sets{{
    {"x86-64", 16, 16, false, false, false},
    {"x86-64-v2", 16, 16, false, false, false},
    {"x86-64-v3", 32, 16, true, true, false},
    {"x86-64-v4", 64, 32, true, true, true},
    {"neon", 16, 32, true, false, false},
    {"hvx", 128, 32, true, false, false},
}};

const InstructionSet* instruction_set_named(std::string_view name) {
  const auto* found = std::ranges::find(instruction_sets, name, &InstructionSet::name);
  if (found == instruction_sets.end()) throw std::invalid_argument(fmt::format("unknown instruction set {}", name));
  return found;
}

}  // namespace

Architecture Processor::architecture() const {
  if (is_gpu()) return Architecture::gpu;
  return triple.starts_with("aarch64")   ? Architecture::aarch64
         : triple.starts_with("hexagon") ? Architecture::hexagon
                                         : Architecture::x86;
}

Capabilities Processor::capabilities() const {
  if (architecture() != Architecture::hexagon) return {};
  return {.moves_lanes = false,
          .partial_vectors = false,
          .divides_64_bits = false,
          .rounds_floats = false,
          .runs_linux = false,
          .addressable_bytes = 0x1p30};
}

bool Processor::includes(std::string_view other_set) const {
  return instruction_set_named(other_set) <= instruction_set_named(instruction_set);
}

int Processor::widest_vector_bytes() const { return instruction_set_named(instruction_set)->vector_bytes; }

bool Processor::has(std::string_view extension) const { return std::ranges::count(extensions, extension) > 0; }

std::string Target::identity() const {
  return fmt::format("{} ({}) on {}", processor.name, processor.instruction_set, hardware.model);
}

Target make_cpu_target(const Processor& processor, const Hardware& hardware, int threads) {
  const InstructionSet& set = *instruction_set_named(processor.instruction_set);
  Target target{
      .processor = processor,
      .hardware = hardware,
      .threads = threads,
      .vector_bytes = set.vector_bytes,
      .vector_registers = set.vector_registers,
      .fused_multiply_add = set.fused_multiply_add,
      .masked_loads = set.masked_loads,
      .masked_stores = set.masked_stores,
      .graph_rules = {"rescale", "skip-masked", "inline", "row-blocks", "dot-product", "factor-reduction",
                      "stage-padding"},
      .stage_rules = {"compute-location", "reshape-axes", "register-tile", "cache-tile", "loop-order", "border",
                      "parallel", "pack", "cache-write"},
      .postprocessors = {"code-size", "registers", "workspace"},
      .mutators = {{"tile-size", 0.215},
                   {"rescale", 0.005},
                   {"skip-masked", 0.005},
                   {"dot-product", 0.015},
                   {"register-tile", 0.15},
                   {"loop-order", 0.17},
                   {"unroll", 0.09},
                   {"pack", 0.11},
                   {"parallel", 0.04},
                   {"compute-location", 0.05},
                   {"vector-axis", 0.03},
                   {"border", 0.03},
                   {"padding", 0.03},
                   {"inline", 0.015},
                   {"factor-reduction", 0.015},
                   {"reshape-axes", 0.015},
                   {"cache-write", 0.015}},
  };
  if (processor.architecture() != Architecture::hexagon) return target;
  target.narrow_integer_vectors_only = true;
  // The time that LLVM takes to form VLIW packets grows much faster than the code.
  target.max_tile_operations = 300;
  std::ranges::replace(target.stage_rules, std::string("register-tile"), std::string("wide-vector-tile"));
  target.postprocessors.emplace_back("vtcm");
  // Most mutations change the tiling, as in MetaSchedule. None is for parallelism, since there is one thread.
  target.mutators = {{"tile-size", 0.3},    {"register-tile", 0.3}, {"loop-order", 0.15},       {"pack", 0.1},
                     {"dot-product", 0.03}, {"reshape-axes", 0.02}, {"compute-location", 0.05}, {"unroll", 0.03},
                     {"border", 0.01},      {"inline", 0.01}};
  return target;
}

bool is_checkable(const Processor& processor) {
  constexpr int latest_emulated_hexagon = 67;
  return processor.architecture() != Architecture::hexagon ||
         std::stoi(processor.name.substr(processor.name.rfind('v') + 1)) <= latest_emulated_hexagon;
}

bool can_run(const Processor& present, const Processor& wanted) {
  if (wanted.is_gpu()) return present.is_gpu() && (wanted.name.empty() || wanted.name == present.name);
  return present.triple == wanted.triple && present.includes(wanted.instruction_set);
}

}  // namespace hone
