#pragma once

#include "model/onnx/formulas.h"
#include "model/quantized.h"

/// What the quantised operators are made of.
namespace hone::model {

/// How the scales and zero points of a tensor are shared among its elements.
struct Quantization {
  int scale = -1;  ///< These two are values, or -1 for none. One with a single element serves the whole tensor.
  int zero = -1;
  /// A list has an element for each position along this axis. Anything of a higher rank is broadcast.
  i64 axis = 1;
  i64 block = 0;  ///< If not 0, they have the tensor's rank, with an element for so many positions along the axis.
};

/// An input that may be left out, or -1 if it is.
int given(const Operation& op, int input);
/// The sums plus the input `bias`, if the node has that.
int with_bias(Operation& op, int sums, int bias);

/// Takes the bytes out of a tensor of the file, as `constant_of` does. One of 4-bit integers stays packed.
int add_constant(ImportState& state, onnx::TensorProto& tensor);
/// The `i32` code of that many bits which stands `place` codes above the lowest bit of a byte.
Expr unpacked(const Expr& byte, const Index& place, int bits, bool is_signed = false);
/// A value of this shape, whose codes lie packed along the last dimension of `bytes`, or in one flat list.
int unpack(ImportState& state, int bytes, const Shape& shape, int bits, bool is_signed = false);

/// With no scale, it gives the codes less the zero point, as `i32`.
int dequantize(ImportState& state, int codes, const Quantization& how);
/// If they are a constant matrix in blocks down its columns, notes how to multiply by `numbers` in integers.
void offer_product_in_integers(ImportState& state, int numbers, int codes, const Quantization& how);
/// It rounds ties to even, and saturates. The codes have the zero point's type, or else `type`. With no scale, the
/// numbers are only rounded.
int quantize(ImportState& state, int numbers, const Quantization& how, Type type = Type::u8);
/// The results of `DynamicQuantizeLinear`: codes, scale and zero point.
Results quantize_dynamically(ImportState& state, int numbers);

}  // namespace hone::model
