#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hone {

/// Why a schedule is refused. This is routine in a search, so it is a value that can be counted.
enum class Rejection : std::uint8_t {
  none,
  bad_argument,
  out_of_order,
  not_inlinable,
  not_an_epilogue,
  not_a_reduction,
  not_padded,
  consumer_elsewhere,
  not_contiguous,
  bad_tile,
  bad_order,
  operand_unavailable,
  overflow,
  code_size,
  registers,
  workspace,
  not_a_product,
  wrong_target,
  shared_memory,
  vtcm,
};

inline constexpr std::array<std::string_view, 20> rejection_names{"none",
                                                                  "bad-argument",
                                                                  "out-of-order",
                                                                  "not-inlinable",
                                                                  "not-an-epilogue",
                                                                  "not-a-reduction",
                                                                  "not-padded",
                                                                  "consumer-elsewhere",
                                                                  "not-contiguous",
                                                                  "bad-tile",
                                                                  "bad-order",
                                                                  "operand-unavailable",
                                                                  "overflow",
                                                                  "code-size",
                                                                  "registers",
                                                                  "workspace",
                                                                  "not-a-product",
                                                                  "wrong-target",
                                                                  "shared-memory",
                                                                  "vtcm"};

constexpr std::string_view name_of(Rejection rejection) { return rejection_names[static_cast<size_t>(rejection)]; }

}  // namespace hone
