#include "target/instructions.h"

#include <algorithm>
#include <bit>

namespace hone {
namespace {

const std::vector<DotInstruction>& all_instructions() {
  using enum Type;
  using enum Architecture;
  // clang-format off
  static const std::vector<DotInstruction> table{
      {"vpdpbusd", x86, "avx512vnni", {u8, i8}, 1, true,
       {{16, "x86.avx512.vpdpbusd.128"}, {32, "x86.avx512.vpdpbusd.256"}, {64, "x86.avx512.vpdpbusd.512"}}},
      {"vpdpwssd", x86, "avx512vnni", {i16, i16}, 1, true,
       {{16, "x86.avx512.vpdpwssd.128"}, {32, "x86.avx512.vpdpwssd.256"}, {64, "x86.avx512.vpdpwssd.512"}}},
      {"vpdpbusd", x86, "avxvnni", {u8, i8}, 1, true,
       {{16, "x86.avx512.vpdpbusd.128"}, {32, "x86.avx512.vpdpbusd.256"}}},
      {"vpdpwssd", x86, "avxvnni", {i16, i16}, 1, true,
       {{16, "x86.avx512.vpdpwssd.128"}, {32, "x86.avx512.vpdpwssd.256"}}},
      {"vdpbf16ps", x86, "avx512bf16", {bf16, bf16}, 1, false,
       {{16, "x86.avx512bf16.dpbf16ps.128"}, {32, "x86.avx512bf16.dpbf16ps.256"}, {64, "x86.avx512bf16.dpbf16ps.512"}}},
      {"pmaddubsw", x86, "", {u8, i8}, 3, false,
       {{16, "x86.ssse3.pmadd.ub.sw.128"}, {32, "x86.avx2.pmadd.ub.sw"}, {64, "x86.avx512.pmaddubs.w.512"}}},
      // Bytes that could saturate the one above are widened for this one.
      {"pmaddwd", x86, "", {i16, i16}, 2, false,
       {{16, "x86.sse2.pmadd.wd"}, {32, "x86.avx2.pmadd.wd"}, {64, "x86.avx512.pmaddw.d.512"}}},
      {"sdot", aarch64, "dotprod", {i8, i8}, 1, false, {{16, "aarch64.neon.sdot.v4i32.v16i8"}}},
      {"udot", aarch64, "dotprod", {u8, u8}, 1, false, {{16, "aarch64.neon.udot.v4i32.v16i8"}}},
      {"usdot", aarch64, "i8mm", {u8, i8}, 1, false, {{16, "aarch64.neon.usdot.v4i32.v16i8"}}},
      {"vrmpy", hexagon, "", {u8, i8}, 1, true, {{128, "hexagon.V6.vrmpybusv.acc.128B"}}},
      {"vrmpy", hexagon, "", {i8, i8}, 1, true, {{128, "hexagon.V6.vrmpybv.acc.128B"}}},
      {"vrmpy", hexagon, "", {u8, u8}, 1, true, {{128, "hexagon.V6.vrmpyubv.acc.128B"}}},
  };
  // clang-format on
  return table;
}

}  // namespace

std::vector<const DotInstruction*> dot_instructions(const Processor& processor) {
  std::vector<const DotInstruction*> found;
  for (const DotInstruction& each : all_instructions()) {
    if (each.architecture != processor.architecture()) continue;
    // Not every processor with vectors of 16 bytes has SSSE3.
    const bool is_present = each.extension.empty() ? !each.saturates() || processor.widest_vector_bytes() > 16
                                                   : processor.has(each.extension);
    const bool is_outdone = std::ranges::count(found, each.types, &DotInstruction::types) > 0;
    if (is_present && !is_outdone) found.push_back(&each);
  }
  return found;
}

const DotInstruction* find_dot_instruction(const Processor& processor, DotDetails dot) {
  for (const DotInstruction* each : dot_instructions(processor)) {
    if (std::ranges::is_permutation(each->types, dot.types) && (dot.pairs_in_16_bits() > 0 || !each->saturates()))
      return each;
  }
  return nullptr;
}

std::string_view pair_sum_intrinsic(int vector_bytes) {
  const auto& intrinsics = std::ranges::find(all_instructions(), "pmaddwd", &DotInstruction::name)->intrinsics;
  return std::ranges::find(intrinsics, vector_bytes, &std::pair<int, std::string_view>::first)->second;
}

bool has_vectors_for(const Expr& expr, const Target& target) {
  bool all = true;
  if (target.narrow_integer_vectors_only)
    for_each_node(expr, [&](const Node& node) {
      const bool divides = node.op == Op::div || node.op == Op::mod;
      const bool is_shift = divides && node.args[1]->kind == Node::Kind::constant &&
                            std::has_single_bit(static_cast<u64>(node.args[1]->integer));
      all = all && !is_float(node.type) && node.type != Type::i64 && divides == is_shift;
    });
  return all;
}

int scratch_registers(const Node& term, const Target& target) {
  const DotInstruction* instruction =
      term.kind == Node::Kind::dot ? find_dot_instruction(target.processor, dot_details(term)) : nullptr;
  return instruction ? instruction->operations - 1 : 0;
}

std::vector<std::string> known_extensions(Architecture architecture) {
  std::vector<std::string> names;
  for (const DotInstruction& each : all_instructions()) {
    if (each.architecture == architecture && !each.extension.empty() &&
        std::ranges::count(names, each.extension) == 0)
      names.emplace_back(each.extension);
  }
  if (architecture == Architecture::aarch64) names.emplace_back(half_extension);
  return names;
}

}  // namespace hone
