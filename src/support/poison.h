#pragma once

namespace hone {

/// Fills memory that a program must write before it reads it, or must leave alone. As any float type, it is a NaN.
constexpr unsigned char poison_byte = 0xFF;

}  // namespace hone
