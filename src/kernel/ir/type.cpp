#include "kernel/ir/type.h"

#include <array>
#include <cmath>

namespace hone {
namespace {

struct Description {
  std::string_view name;
  std::string_view c_name;
  int bytes;
  i64 lowest;
  i64 highest;
};

constexpr std::array<Description, 10> descriptions{{
    {"condition", "", 1, 0, 1},
    {"f32", "float", 4, 0, 0},
    {"f64", "double", 8, 0, 0},
    {"i8", "int8_t", 1, INT8_MIN, INT8_MAX},
    {"u8", "uint8_t", 1, 0, UINT8_MAX},
    {"i16", "int16_t", 2, INT16_MIN, INT16_MAX},
    {"i32", "int32_t", 4, INT32_MIN, INT32_MAX},
    {"i64", "int64_t", 8, INT64_MIN, INT64_MAX},
    {"f16", "uint16_t", 2, 0, 0},
    {"bf16", "uint16_t", 2, 0, 0},
}};

const Description& describe(Type type) { return descriptions[static_cast<size_t>(type)]; }

}  // namespace

int bytes_of(Type type) { return describe(type).bytes; }
std::string_view name_of(Type type) { return describe(type).name; }
std::string_view c_name_of(Type type) { return describe(type).c_name; }
i64 lowest_of(Type type) { return describe(type).lowest; }
i64 highest_of(Type type) { return describe(type).highest; }

std::optional<Type> type_named(std::string_view name) {
  for (size_t i = 1; i < descriptions.size(); ++i) {
    if (descriptions[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

i64 wrap_to(Type type, i64 value) {
  switch (type) {
    case Type::i8: return static_cast<std::int8_t>(value);
    case Type::u8: return static_cast<std::uint8_t>(value);
    case Type::i16: return static_cast<std::int16_t>(value);
    case Type::i32: return static_cast<std::int32_t>(value);
    default: return value;
  }
}

i64 saturate_to(Type type, double value) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest_of(type))) return lowest_of(type);
  if (value >= static_cast<double>(highest_of(type))) return highest_of(type);
  return static_cast<i64>(value);
}

}  // namespace hone
