#include "export/library/library.h"

#include "backend/cpu/dot.h"
#include "backend/cpu/entry_points.h"
#include "backend/cpu/processors.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/program.h"
#include "backend/cuda/source.h"
#include "export/header/c_header.h"
#include "export/library/linking.h"
#include "export/library/runtime_linker.h"

namespace hone {
namespace {

/// The bit of an instruction set or an extension, or 0 if every processor of its architecture has it.
i64 feature_bit(std::string name) {
  std::ranges::replace(name, '-', '_');
#define FIND(feature) \
  if (name == #feature) return i64{1} << feature_##feature;
  HONE_FEATURES(FIND)
#undef FIND
  return 0;
}

/// Emits a library as one module: the runtime, its tables, the kernels, and the public functions.
class LibraryEmitter {
 public:
  LibraryEmitter(codegen::Builder& builder, const Library& library, const Target& target)
      : b_(builder),
        library_(library),
        target_(target),
        ports_(library.ports.arguments()),
        runtime_(builder, {target.is_gpu() ? "cuda" : "cpu", library.model ? "model" : "kernel"}) {}

  void run() {
    lay_out_prepacked_weights();
    target_.is_gpu() ? add_gpu_calls() : add_cpu_calls();
    runtime_.define_table("calls", calls_);
    runtime_.define("call_count", count_of(calls_));
    runtime_.define_table("places", places_);
    runtime_.define("prepacked_bytes", prepacked_end_);
    add_ports();
    add_weights_file(library_.model.value_or(WeightsFile()));
    add_public_functions();
  }

 private:
  using Values = RuntimeLinker::Values;

  const Tensor& port(size_t at) const { return library_.ports.tensors[ports_[at]]; }

  void lay_out_prepacked_weights() {
    // A GPU gets a copy of the weights file, which goes ahead of them.
    if (target_.is_gpu() && library_.model) prepacked_end_ = library_.model->bytes;
    i64 scratch_bytes = 0;
    for (const KernelCall& call : library_.calls) {
      const LoopTree& tree = library_.trees[call.task];
      const bool is_shared = call.prepacker < count_of(prepacked_offsets_);
      prepacked_offsets_.push_back(is_shared ? prepacked_offsets_[call.prepacker] : prepacked_end_);
      if (!is_shared) prepacked_end_ += round_up(tree.prepacked_bytes, tensor_alignment);
      scratch_bytes = std::max(scratch_bytes, tree.workspace_bytes(target_.threads));
    }
    runtime_.define("scratch_offset", library_.arena_bytes);
    runtime_.define("workspace_bytes", library_.arena_bytes + scratch_bytes);
  }

  void add_call(std::vector<RuntimeLinker::Field> fields, const std::vector<Place>& arguments) {
    fields.insert(fields.end(), {count_of(places_), count_of(arguments)});
    calls_.push_back(std::move(fields));
    for (const auto& [region, offset] : arguments) places_.push_back({static_cast<i64>(region), offset});
  }

  void add_cpu_calls() {
    std::vector<codegen::EntryPoints> entries;
    i64 features = feature_bit(target_.processor.instruction_set);
    for (const LoopTree& tree : library_.trees) {
      const auto [prepare, run] = entries.emplace_back(emit_kernel(b_, tree, target_));
      for (llvm::Function* entry : {prepare, run}) {
        entry->setLinkage(llvm::Function::InternalLinkage);
        entry->setName("entry." + entry->getName());
      }
      for (const std::string& name : codegen::extensions_used(tree, target_)) features |= feature_bit(name);
    }
    for (int at = 0; const KernelCall& call : library_.calls) {
      const bool packs = call.prepacker == at && library_.trees[call.task].prepacked_bytes > 0;
      add_call({packs ? entries[call.task].prepare : nullptr, entries[call.task].run, prepacked_offsets_[at++]},
               call.arguments);
    }
    runtime_.define("needed_features", features);
    llvm::Value* max_threads =
        std::ranges::any_of(library_.trees, &LoopTree::is_parallel)
            ? b_.module().getOrInsertFunction("omp_get_max_threads", b_.getInt32Ty()).getCallee()
            : nullptr;
    runtime_.define("max_threads", llvm::cast_if_present<llvm::Constant>(max_threads));
    runtime_.define("thread_count", target_.threads);
  }

  void add_gpu_calls() {
    for (int at = 0; at < count_of(library_.calls); ++at) {
      const KernelCall& call = library_.calls[at];
      for (const cuda::Call& launch : cuda::calls_of(library_.trees[call.task])) {
        if (launch.ahead_of_time && call.prepacker != at) continue;
        std::vector<Place> arguments;
        arguments.reserve(launch.pointers.size());
        for (const auto& [storage, offset] : launch.pointers) {
          arguments.push_back(storage == Storage::argument ? call.arguments[offset]
                              : storage == Storage::prepacked
                                  ? Place{hone_prepacked, prepacked_offsets_[at] + offset}
                                  : Place{hone_workspace, library_.arena_bytes + offset});
        }
        add_call({runtime_.bytes(launch.kernel + cuda::suffix_of(call.task)), launch.blocks, launch.threads,
                  launch.shared_bytes, i64{launch.ahead_of_time}},
                 arguments);
      }
    }
    const cuda::Nvrtc nvrtc;
    const std::string source = cuda::source_of(library_.trees);
    const auto image = [&](bool unaligned) {
      return runtime_.bytes(nvrtc.compile(source, target_.processor.name, unaligned).image);
    };
    runtime_.define_table("images", {{image(false)}, {image(true)}});
  }

  void add_ports() {
    RuntimeLinker::Rows rows;
    i64 plan_bytes = prepacked_end_;
    for (size_t at = 0; at < ports_.size(); ++at) {
      const bool is_weight = port(at).role == Role::weight;
      rows.push_back({i64{is_weight}, port(at).bytes(), plan_bytes});
      if (is_weight) plan_bytes += round_up(port(at).bytes(), tensor_alignment);
    }
    runtime_.define_table("ports", rows);
    runtime_.define("port_count", count_of(rows));
    runtime_.define("plan_bytes", plan_bytes);
  }

  void add_weights_file(const WeightsFile& file) {
    runtime_.define("weights_file_bytes", file.bytes);
    runtime_.define("weights_file_checksum", static_cast<i64>(file.checksum));
    runtime_.define("weights_file_name", runtime_.bytes(file.path.filename().string()));
    runtime_.define("weights_file_path", runtime_.bytes(file.path.string()));
    runtime_.define("plans_when_loaded", i64{!target_.is_gpu()});
  }

  /// The function takes a plan if it is for the ports other than weights, then the wanted ports, and on a GPU a
  /// stream.
  void publish_with_ports(const std::string& suffix, const std::string& callee, bool weights, bool others) {
    const auto is_wanted = [&](size_t at) { return port(at).role == Role::weight ? weights : others; };
    size_t count = (weights ? 0 : 1) + (target_.is_gpu() ? 1 : 0);
    for (size_t at = 0; at < ports_.size(); ++at) count += is_wanted(at) ? 1 : 0;
    runtime_.publish(library_.ports.name + suffix, count, callee, [&](const Values& parameters) {
      llvm::Value* null = llvm::ConstantPointerNull::get(b_.getPtrTy());
      auto next = parameters.begin();
      Values arguments;
      if (!weights) arguments.push_back(*next++);
      llvm::Value* array = arguments.emplace_back(b_.variable(llvm::ArrayType::get(b_.getPtrTy(), ports_.size())));
      for (int at = 0; at < count_of(ports_); ++at)
        b_.CreateStore(is_wanted(at) ? *next++ : null, b_.pointer_slot(array, at));
      arguments.push_back(target_.is_gpu() ? *next : null);
      return arguments;
    });
  }

  void add_public_functions() {
    const std::string& name = library_.ports.name;
    publish_with_ports("", "runtime_call", true, true);
    if (library_.model) runtime_.publish(name + "_load", 1, "runtime_load", std::identity());
    if (library_.has_array_entry) runtime_.publish(array_entry, 2, "runtime_call", std::identity());
    if (!library_.ports.has_weights()) return;
    publish_with_ports("_prepare", "runtime_prepare", true, false);
    publish_with_ports("_run", "runtime_run", false, true);
    runtime_.publish(name + "_free", 1, "runtime_free", std::identity());
  }

  codegen::Builder& b_;
  const Library& library_;
  const Target& target_;
  std::vector<int> ports_;
  RuntimeLinker runtime_;
  RuntimeLinker::Rows calls_;
  RuntimeLinker::Rows places_;
  std::vector<i64> prepacked_offsets_;  ///< For each call.
  i64 prepacked_end_ = 0;
};

}  // namespace

Library library_of_kernel(const Kernel& kernel, LoopTree tree) {
  KernelCall call;
  while (count_of(call.arguments) < tree.argument_count)
    call.arguments.push_back({hone_port, count_of(call.arguments)});
  return {kernel, {std::move(tree)}, {call}};
}

std::map<std::string, std::string> library_files(Compiler& compiler, const Library& library, const Target& target) {
  const std::string& name = library.ports.name;
  const Processor here = describe_processor("");
  // A GPU's library runs on the processor that has exported it.
  const Processor& processor = target.is_gpu() ? here : target.processor;
  const std::string object = compiler.compile(processor, Compiler::Output::object, [&](codegen::Builder& builder) {
    LibraryEmitter(builder, library, target).run();
  });
  std::map<std::string, std::string> files{
      {name + ".h", (library.model ? model_c_header : c_header)(library.ports, target)},
      {"lib" + name + ".a", static_library(name, object)}};
  if (processor.architecture() == here.architecture()) {
    files["lib" + name + ".so"] = shared_library(name, object);
  } else if (processor.capabilities().runs_linux) {
    const std::string nothing = compiler.compile(processor, Compiler::Output::object, [](codegen::Builder&) {});
    files["lib" + name + ".so"] = cross_shared_library(name, object, nothing);
  }
  return files;
}

}  // namespace hone
