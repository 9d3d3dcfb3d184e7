#include "worker/builder.h"

#include "codegen/libraries.h"
#include "hone/error.h"
#include "lang/parse.h"
#include "lower/c_header.h"
#include "lower/slice.h"

namespace hone {
namespace {

/// About 20 ms of unscheduled code.
constexpr double baseline_work = 6e7;

}  // namespace

BuildResult Builder::build(const BuildRequest& request) {
  BuildResult result;
  try {
    produce(request, result);
  } catch (const InputError& error) {
    return {Outcome::build, error.what(), true};
  } catch (const std::exception& error) {
    return {Outcome::build, error.what()};
  }
  return result;
}

void Builder::produce(const BuildRequest& request, BuildResult& result) {
  using Product = BuildRequest::Product;
  const Target& target = request.target;
  if (request.product == Product::processor) {
    result.processor = describe_processor(target.processor.name);
    return;
  }
  if (source_ != request.source) {
    kernel_ = parse_kernel(request.source);
    source_ = request.source;
  }
  const Kernel kernel = request.product == Product::baseline ? slice_of(kernel_, baseline_work) : kernel_;
  LoopTree tree;
  if (const Rejection verdict = replay(kernel, request.trace, tree); verdict != Rejection::none) {
    throw std::runtime_error("the schedule is refused: " + std::string(name_of(verdict)));
  }

  const std::string& name = kernel.name;
  if (request.product == Product::assembly) {
    result.files[name + ".s"] = compiler_.compile(tree, target, Compiler::Output::assembly);
  } else if (request.product == Product::llvm_ir) {
    result.files[name + ".ll"] = compiler_.compile(tree, target, Compiler::Output::llvm_ir);
  } else if (request.product == Product::library) {
    check_exportable(kernel);
    const std::string object = compiler_.compile(tree, target, Compiler::Output::object, &kernel);
    result.files = {{name + ".h", c_header(kernel, target)},
                    {"lib" + name + ".a", static_library(name, object)},
                    {"lib" + name + ".so", shared_library(name, object)}};
  } else {
    result.artifact = {tree.hash(), compiler_.compile(tree, target, Compiler::Output::object), tree.plan_bytes,
                       tree.workspace_bytes(target.threads), work_of(kernel) / work_of(kernel_)};
  }
}

}  // namespace hone
