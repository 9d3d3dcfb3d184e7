#pragma once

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
  not_masked,
  not_a_softmax,
  must_keep_order,
};

constexpr std::string_view name_of(Rejection value) {
  switch (value) {
    case Rejection::none: return "none";
    case Rejection::bad_argument: return "bad-argument";
    case Rejection::out_of_order: return "out-of-order";
    case Rejection::not_inlinable: return "not-inlinable";
    case Rejection::not_an_epilogue: return "not-an-epilogue";
    case Rejection::not_a_reduction: return "not-a-reduction";
    case Rejection::not_padded: return "not-padded";
    case Rejection::consumer_elsewhere: return "consumer-elsewhere";
    case Rejection::not_contiguous: return "not-contiguous";
    case Rejection::bad_tile: return "bad-tile";
    case Rejection::bad_order: return "bad-order";
    case Rejection::operand_unavailable: return "operand-unavailable";
    case Rejection::overflow: return "overflow";
    case Rejection::code_size: return "code-size";
    case Rejection::registers: return "registers";
    case Rejection::workspace: return "workspace";
    case Rejection::not_a_product: return "not-a-product";
    case Rejection::wrong_target: return "wrong-target";
    case Rejection::shared_memory: return "shared-memory";
    case Rejection::vtcm: return "vtcm";
    case Rejection::not_masked: return "not-masked";
    case Rejection::not_a_softmax: return "not-a-softmax";
    case Rejection::must_keep_order: return "must-keep-order";
  }
  return "";
}

}  // namespace hone
