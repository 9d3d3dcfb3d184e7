#pragma once

#include "schedule/loop_tree.h"

/// Expressions as GNU C. A half float is held as a float, which is rounded after every operation.
namespace hone::c {

/// Defines what the functions below refer to.
std::string_view prelude();

std::string variable(VarId id);
std::string buffer(int id);
std::string_view value_type(Type type);
std::string_view element_type(Type type);

std::string text(const Index& index);
/// `sum` stands for the accumulator.
std::string text(const LoopTree& tree, const Expr& expr, const std::string& sum = "");
/// Any operation after `cast`. `type` is the operands'.
std::string operation(Op op, Type type, const std::string& a, const std::string& b);
std::string store(const LoopTree& tree, const Expr& place, const std::string& value);

}  // namespace hone::c
