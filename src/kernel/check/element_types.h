#pragma once

#include "kernel/ir/rounding.h"

namespace hone {

template <Type type>
struct StoredHalf {
  std::uint16_t bits;
  operator double() const { return half_value(type, bits); }
};

/// Calls `visit` with a value of the C++ type in which tensors hold elements of a type.
auto with_element_type(Type type, const auto& visit) {
  switch (type) {
    case Type::f32: return visit(float{});
    case Type::f64: return visit(double{});
    case Type::f16: return visit(StoredHalf<Type::f16>{});
    case Type::bf16: return visit(StoredHalf<Type::bf16>{});
    case Type::i8: return visit(std::int8_t{});
    case Type::u8: return visit(std::uint8_t{});
    case Type::i16: return visit(std::int16_t{});
    case Type::u16: return visit(std::uint16_t{});
    case Type::u32: return visit(std::uint32_t{});
    case Type::i32: return visit(std::int32_t{});
    case Type::i64: return visit(i64{});
    case Type::boolean: break;
  }
  throw std::logic_error("no tensor holds this type");
}

}  // namespace hone
