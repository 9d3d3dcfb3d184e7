#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/arithmetic.h"

namespace hone {

/// The numbers enter workload keys, so new types go at the end. No tensor holds `boolean`.
enum class Type : std::uint8_t { boolean, f32, f64, i8, u8, i16, i32, i64, f16, bf16 };

constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
constexpr bool is_float(Type type) { return type == Type::f32 || type == Type::f64 || is_half(type); }
constexpr bool is_signed_integer(Type type) { return !is_float(type) && type != Type::u8 && type != Type::boolean; }

int bytes_of(Type type);
std::string_view name_of(Type type);
std::string_view c_name_of(Type type);
std::optional<Type> type_named(std::string_view name);

/// The range of an integer type.
i64 lowest_of(Type type);
i64 highest_of(Type type);

/// Narrows to an integer type, keeping the low bits.
i64 wrap_to(Type type, i64 value);

/// Truncates to an integer type, saturating. NaN gives 0.
i64 saturate_to(Type type, double value);

}  // namespace hone
