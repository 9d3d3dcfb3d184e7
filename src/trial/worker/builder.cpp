#include "trial/worker/builder.h"

#include "backend/cuda/driver.h"
#include "backend/cuda/program.h"
#include "backend/cuda/source.h"
#include "export/library/library.h"
#include "hone/error.h"
#include "kernel/language/parse.h"
#include "search/cost/prior.h"
#include "search/cost/timing_slice.h"
#include "search/space/space.h"
#include "trial/worker/baseline_slice.h"

namespace hone {
namespace {

/// About 20 ms of unscheduled code.
constexpr double baseline_work = 6e7;
/// A GPU's thread takes some milliseconds for so many. A desktop's driver ends a kernel after a few seconds.
constexpr double baseline_terms = 65536;
/// A long kernel is timed by a slice of this length, which reads more than any cache holds.
constexpr double slice_seconds = 12e-3;

LoopTree tree_for(const Kernel& kernel, const Trace& trace, const Target& target) {
  LoopTree tree;
  Rejection verdict = replay(kernel, trace, tree);
  if (verdict == Rejection::none && tree.is_for_gpu() != target.is_gpu()) verdict = Rejection::wrong_target;
  if (verdict != Rejection::none)
    throw std::runtime_error("the schedule is refused: " + std::string(name_of(verdict)));
  return tree;
}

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
  using Output = BuildRequest::Output;
  const Target& target = request.target;
  if (request.output == Output::processor) {
    result.processor = describe_processor(target.processor.name, target.processor.triple);
    return;
  }
  if (request.output == Output::gpus) {
    result.cuda = find_cuda();
    return;
  }
  if (source_ != request.source) {
    kernel_ = parse_kernel(request.source);
    source_ = request.source;
  }
  if (request.output == Output::library) return produce_library(request.library, result);
  if (target.is_gpu()) return produce_for_gpu(request, result);
  const Kernel kernel = request.output == Output::baseline ? slice_of(kernel_, baseline_work) : kernel_;
  LoopTree tree = tree_for(kernel, request.trace, target);
  const std::string& name = kernel.name;
  if (request.output == Output::assembly) {
    result.files[name + ".s"] = compiler_.compile(tree, target, Compiler::Output::assembly);
  } else if (request.output == Output::llvm_ir) {
    result.files[name + ".ll"] = compiler_.compile(tree, target, Compiler::Output::llvm_ir);
  } else {
    const u64 program = tree.hash();
    const bool is_long =
        request.longest_whole_seconds > 0 && rough_seconds(tree, target) > request.longest_whole_seconds;
    const double fraction =
        is_long ? cut_to_slice(tree, target, slice_seconds) : work_of(kernel) / work_of(kernel_);
    std::map<int, double> cycles;
    result.artifact = {
        program, compiler_.compile(tree, target, Compiler::Output::object, request.estimated ? &cycles : nullptr),
        tree.prepacked_bytes, tree.workspace_bytes(target.threads), fraction};
    result.artifact.weights_layout = tree.weights_layout;
    if (request.estimated) result.artifact.estimated_seconds = estimated_seconds(tree, target, cycles);
    if (request.stand_in.name.empty()) return;
    // The vectors keep their width, and LLVM splits them into those that the stand-in has.
    Target checkable = target;
    checkable.processor = request.stand_in;
    result.artifact.object = compiler_.compile(tree, checkable, Compiler::Output::object);
  }
}

void Builder::produce_library(const LibraryOrder& order, BuildResult& result) {
  Library library{{kernel_, kernel_.key()}};
  library.interface.ports.name = order.name;
  for (const auto& [target, schedules] : order.targets)
    library.variants.push_back(variant_of_kernel(target, tree_for(kernel_, schedules.at(kernel_.key()), target)));
  result.files = library_files(compiler_, library);
  if (order.targets[0].target.is_gpu())
    result.files[order.name + ".cu"] = cuda::source_of(library.variants[0].trees[0]);
}

void Builder::produce_for_gpu(const BuildRequest& request, BuildResult& result) {
  using Output = BuildRequest::Output;
  const Target& target = request.target;
  const bool is_baseline = request.output == Output::baseline;
  const Kernel kernel = is_baseline ? with_short_reductions(kernel_, baseline_terms) : kernel_;
  const LoopTree tree = tree_for(kernel, is_baseline ? plain_gpu_schedule(kernel) : request.trace, target);
  const std::string source = cuda::source_of(tree);
  if (request.output == Output::cuda_source) {
    result.files[kernel_.name + ".cu"] = source;
    return;
  }
  const cuda::Compiled compiled = nvrtc().compile(source, target.processor.name);
  if (request.output == Output::assembly) {
    result.files[kernel_.name + ".ptx"] = compiled.ptx;
  } else {
    result.artifact = {tree.hash(), encode(cuda::Program{compiled.image, cuda::calls_of(tree), nvrtc().release()}),
                       tree.prepacked_bytes, tree.intermediate_bytes, work_of(kernel) / work_of(kernel_)};
  }
  result.artifact.spill_bytes = compiled.spill_bytes;
}

const cuda::Nvrtc& Builder::nvrtc() { return nvrtc_ ? *nvrtc_ : nvrtc_.emplace(); }

CudaSupport Builder::find_cuda() {
  CudaSupport found{{}, "", ""};
  try {
    found.gpus = cuda::Driver().devices();
  } catch (const std::exception& error) {
    found.without_gpus = error.what();
  }
  try {
    nvrtc();
  } catch (const std::exception& error) {
    found.without_compiler = error.what();
  }
  return found;
}

}  // namespace hone
