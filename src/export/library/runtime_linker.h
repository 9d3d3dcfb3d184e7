#pragma once

#include <variant>

#include "backend/cpu/builder.h"

namespace hone {

/// Puts the runtime into a module, and defines the constants that the runtime declares. See `runtime/runtime.h`.
class RuntimeLinker {
 public:
  /// A number, or a pointer that may be null.
  using Field = std::variant<i64, llvm::Constant*>;
  using Rows = std::vector<std::vector<Field>>;

  /// `parts` are files of the runtime, such as "cpu".
  RuntimeLinker(codegen::Builder& builder, const std::vector<const char*>& parts);

  /// These take the types from the runtime's declarations, so only the C says how its tables are laid out.
  void define(const std::string& name, const Field& value);
  void define_table(const std::string& name, const Rows& rows);
  llvm::Constant* bytes(std::string_view contents);

  /// Sends the kernels' calls of a function to the runtime's own.
  void provide(const std::string& name);
  llvm::Function* function(const std::string& name) const;
  /// Leaves a variable that the runtime declares to be defined by the program, under this symbol.
  void import_as(const std::string& name, const std::string& symbol);

  /// Makes one of the runtime's functions public, under each of `symbols`.
  void publish(const std::vector<std::string>& symbols, const std::string& callee);
  /// Likewise for a new function with such parameters, from which `arguments` makes those of the runtime's.
  using Values = std::vector<llvm::Value*>;
  void publish(const std::vector<std::string>& symbols, const std::string& callee,
               const std::vector<llvm::Type*>& types, const std::function<Values(const Values&)>& arguments);

 private:
  void replace(const std::string& name, const std::function<llvm::Constant*(llvm::Type*)>& make);

  codegen::Builder& b_;
};

}  // namespace hone
