#include "export/library/runtime_linker.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/TargetParser/Triple.h>

#include "export/library/bitcode.h"

namespace hone {
namespace {

/// A library may be called anything that C allows, and no such name has a dot.
std::string private_name(const std::string& name) { return "runtime." + name; }

llvm::Constant* constant_of(llvm::Type* type, const RuntimeLinker::Field& field) {
  if (const i64* number = std::get_if<i64>(&field))
    return llvm::ConstantInt::get(llvm::cast<llvm::IntegerType>(type), *number);
  return std::get<llvm::Constant*>(field) ? std::get<llvm::Constant*>(field) : llvm::Constant::getNullValue(type);
}

}  // namespace

RuntimeLinker::RuntimeLinker(codegen::Builder& builder, const std::vector<const char*>& parts) : b_(builder) {
  llvm::Module& module = b_.module();
  const std::string architecture = llvm::Triple(module.getTargetTriple()).getArchName().str();
  for (const char* part : parts) {
    std::unique_ptr<llvm::Module> runtime = llvm::cantFail(
        llvm::parseBitcodeFile({runtime_bitcode(architecture + "_" + part), part}, module.getContext()));
    runtime->setTargetTriple(module.getTargetTriple());
    runtime->setDataLayout(module.getDataLayout());
    if (llvm::Linker::linkModules(module, std::move(runtime))) throw std::logic_error("the runtime does not link");
  }
  for (llvm::GlobalObject& object : module.global_objects()) {
    // What is left is the C library's, or LLVM's own.
    auto* function = llvm::dyn_cast<llvm::Function>(&object);
    if ((function && function->isDeclaration()) || object.hasAppendingLinkage()) continue;
    // LLVM itself calls the functions with reserved names, and so by those.
    if (!object.getName().starts_with("__")) object.setName(private_name(object.getName().str()));
    if (!object.isDeclaration()) object.setLinkage(llvm::GlobalValue::InternalLinkage);
    // The runtime keeps to the architecture's baseline, so that it can turn away a processor that lacks the rest.
    for (const char* attribute : {"target-cpu", "target-features", "tune-cpu"}) {
      if (function) function->removeFnAttr(attribute);
    }
  }
}

void RuntimeLinker::replace(const std::string& name, const std::function<llvm::Constant*(llvm::Type*)>& make) {
  llvm::GlobalVariable* declared = b_.module().getNamedGlobal(private_name(name));
  // Not every part of the runtime needs every constant.
  if (!declared) return;
  llvm::Constant* value = make(declared->getValueType());
  auto* defined =
      new llvm::GlobalVariable(b_.module(), value->getType(), true, llvm::GlobalValue::PrivateLinkage, value);
  defined->setAlignment(declared->getAlign());
  declared->replaceAllUsesWith(defined);
  declared->eraseFromParent();
}

void RuntimeLinker::define(const std::string& name, const Field& value) {
  replace(name, [&](llvm::Type* type) { return constant_of(type, value); });
}

void RuntimeLinker::define_table(const std::string& name, const Rows& rows) {
  replace(name, [&](llvm::Type* array) {
    llvm::Type* row_type = array->getArrayElementType();
    auto* record = llvm::dyn_cast<llvm::StructType>(row_type);
    std::vector<llvm::Constant*> elements;
    for (const std::vector<Field>& row : rows) {
      if (row.size() != (record ? record->getNumElements() : 1))
        throw std::logic_error("the runtime's " + name + " have other fields");
      std::vector<llvm::Constant*> fields;
      fields.reserve(row.size());
      for (const Field& field : row)
        fields.push_back(constant_of(record ? record->getElementType(fields.size()) : row_type, field));
      elements.push_back(record ? llvm::ConstantStruct::get(record, fields) : fields[0]);
    }
    return llvm::ConstantArray::get(llvm::ArrayType::get(row_type, rows.size()), elements);
  });
}

llvm::Constant* RuntimeLinker::bytes(std::string_view contents) {
  // The driver reads a compiled image in place, as an ELF file.
  constexpr int image_alignment = 64;
  llvm::GlobalVariable* text = b_.CreateGlobalString(contents, "", 0, &b_.module());
  text->setAlignment(llvm::Align(image_alignment));
  return text;
}

llvm::Function* RuntimeLinker::function(const std::string& name) const {
  return b_.module().getFunction(private_name(name));
}

void RuntimeLinker::provide(const std::string& name) {
  llvm::Function* declared = b_.module().getFunction(name);
  if (!declared) return;
  declared->replaceAllUsesWith(function(name));
  declared->eraseFromParent();
}

void RuntimeLinker::import_as(const std::string& name, const std::string& symbol) {
  if (llvm::GlobalVariable* declared = b_.module().getNamedGlobal(private_name(name))) declared->setName(symbol);
}

void RuntimeLinker::publish(const std::vector<std::string>& symbols, const std::string& callee) {
  for (const std::string& symbol : symbols) {
    if (llvm::GlobalValue* taken = b_.module().getNamedValue(symbol)) taken->setName(private_name(symbol));
    llvm::GlobalAlias::create(llvm::GlobalValue::ExternalLinkage, symbol, function(callee));
  }
}

void RuntimeLinker::publish(const std::vector<std::string>& symbols, const std::string& callee,
                            const std::vector<llvm::Type*>& types,
                            const std::function<Values(const Values&)>& arguments) {
  llvm::Function* inner = function(callee);
  const std::string outer = "with_ports." + callee;
  llvm::Function* wrapper = b_.begin_function(private_name(outer), inner->getReturnType(), types, false);
  Values parameters;
  for (llvm::Argument& parameter : wrapper->args()) parameters.push_back(&parameter);
  b_.CreateRet(b_.CreateCall(inner, arguments(parameters)));
  publish(symbols, outer);
}

}  // namespace hone
