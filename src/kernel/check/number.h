#pragma once

#include <optional>

#include "kernel/ir/kernel.h"

namespace hone {

/// A reference value, and how far from it a correct program's result can be, whatever its order of operations.
/// An infinite error means that any result is right: the value hangs on a rounding or an overflow.
/// A NaN or an infinity with no error came from one among the inputs or the constants, and is the only right
/// result.
struct Number {
  double real = 0;
  i64 integer = 0;
  double error = 0;

  bool admits(const Number& actual, Type type) const;
};

template <class T>
Number number_of(T element) {
  if constexpr (std::is_integral_v<T>)
    return {0, element};
  else
    return {element};
}

Number read_number(Type type, const void* elements, i64 position);
void write_number(Type type, double real, i64 integer, char* element);

/// An operation, in f64 or exact integers. `type` is the operands'.
Number operate(Op op, Type type, const Number& a, const Number& b, const Number& c);
/// Where the language leaves an `f32` operation on exact operands no freedom, its result to the last bit.
std::optional<Number> operate_exactly(const Node& node, const Number& a, const Number& b);
Number convert(Type from, Type to, const Number& value);

/// Reduces terms so that the error covers every order.
class Reduction {
 public:
  Reduction(Reducer reducer, Type type);
  void add(const Number& term);
  void add_repeatedly(const Number& term, int times);
  Number result() const;

 private:
  Reducer reducer_;
  Type type_;
  Number total_;
  double terms_ = 0;
  bool whole_numbers_ = true;
  double beyond_finite_ = 0;  ///< The sum of the terms that are surely not finite.
  double largest_;            ///< The most that any partial result can be, in size.
  double smallest_ = 1;       ///< For a product, the least that one can be without being 0.
};

}  // namespace hone
