#pragma once

#include <cfloat>
#include <cmath>

#include "support/arithmetic.h"
#include "support/enums.h"

namespace hone {

/// Workload keys and traces store these numbers, so none may ever change. No tensor holds `boolean`.
enum class Type : std::uint8_t {
  boolean = 0,
  f32 = 1,
  f64 = 2,
  i8 = 3,
  u8 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  f16 = 8,
  bf16 = 9,
  u16 = 10,
  u32 = 11
};

struct TypeInfo {
  std::string_view name;
  std::string_view c_name;  ///< In an exported header.
  int bytes = 0;
  i64 lowest = 0;  ///< The range of an integer type.
  i64 highest = 0;
  int fraction_bits = 0;  ///< Of a float type, and 0 for any other.
  double largest_finite = 0;
};

/// The table of types. Once it is inlined, a use of one field is a single look-up.
[[gnu::always_inline]] constexpr TypeInfo info_of(Type type) {
  switch (type) {
    case Type::boolean: return {"condition", "", 1, 0, 1};
    case Type::i8: return {"i8", "int8_t", 1, INT8_MIN, INT8_MAX};
    case Type::u8: return {"u8", "uint8_t", 1, 0, UINT8_MAX};
    case Type::i16: return {"i16", "int16_t", 2, INT16_MIN, INT16_MAX};
    case Type::u16: return {"u16", "uint16_t", 2, 0, UINT16_MAX};
    case Type::u32: return {"u32", "uint32_t", 4, 0, UINT32_MAX};
    case Type::i32: return {"i32", "int32_t", 4, INT32_MIN, INT32_MAX};
    case Type::i64: return {"i64", "int64_t", 8, INT64_MIN, INT64_MAX};
    case Type::f16: return {"f16", "uint16_t", 2, 0, 0, 10, 0x1.ffcp15};
    case Type::bf16: return {"bf16", "uint16_t", 2, 0, 0, 7, 0x1.fep127};
    case Type::f32: return {"f32", "float", 4, 0, 0, 23, FLT_MAX};
    case Type::f64: return {"f64", "double", 8, 0, 0, 52, DBL_MAX};
  }
  return {};
}

constexpr std::string_view name_of(Type type) { return info_of(type).name; }
constexpr int bytes_of(Type type) { return info_of(type).bytes; }
constexpr i64 lowest_of(Type type) { return info_of(type).lowest; }
constexpr i64 highest_of(Type type) { return info_of(type).highest; }
constexpr double largest_finite(Type type) { return info_of(type).largest_finite; }
constexpr bool is_float(Type type) { return info_of(type).fraction_bits > 0; }
constexpr bool is_half(Type type) { return is_float(type) && bytes_of(type) == 2; }
constexpr bool is_signed_integer(Type type) { return lowest_of(type) < 0; }

/// Only the types that a tensor can hold.
inline std::optional<Type> type_named(std::string_view name) {
  const std::optional<Type> type = value_named<Type>(name);
  return type == Type::boolean ? std::nullopt : type;
}

/// Narrows to an integer type, keeping the low bits.
constexpr i64 wrap_to(Type type, i64 value) {
  const int dropped = 64 - 8 * bytes_of(type);
  const u64 high = static_cast<u64>(value) << dropped;
  return is_signed_integer(type) ? static_cast<i64>(high) >> dropped : static_cast<i64>(high >> dropped);
}

/// Truncates to an integer type, saturating. NaN gives 0.
inline i64 saturate_to(Type type, double value) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest_of(type))) return lowest_of(type);
  if (value >= static_cast<double>(highest_of(type))) return highest_of(type);
  return static_cast<i64>(value);
}

}  // namespace hone
