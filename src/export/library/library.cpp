#include "export/library/library.h"

#include "backend/common/version.h"
#include "backend/cpu/dot.h"
#include "backend/cpu/entry_points.h"
#include "backend/cpu/processors.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/program.h"
#include "backend/cuda/source.h"
#include "export/header/c_header.h"
#include "export/library/kernel_objects.h"
#include "export/library/linking.h"
#include "export/library/runtime_linker.h"
#include "kernel/arguments.h"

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

bool is_parallel(const Library& library) {
  return std::ranges::any_of(library.variants, [](const Variant& variant) {
    return !variant.target.is_gpu() && std::ranges::any_of(variant.trees, &LoopTree::is_parallel);
  });
}

bool lacks_f16c(const Variant& variant) {
  const Processor& processor = variant.target.processor;
  return processor.architecture() == Architecture::x86 && !processor.includes("x86-64-v3");
}

std::vector<const char*> runtime_parts(const Library& library) {
  std::vector<const char*> parts{library.interface.is_model ? "model" : "kernel"};
  if (library.variants[0].target.is_gpu()) return {"cuda", parts[0]};
  parts.insert(parts.end(), {"cpu", is_parallel(library) ? "cores" : "serial"});
  if (is_parallel(library)) parts.push_back("threads");
  if (library.interface.context > 0) parts.push_back("decoder");
  if (std::ranges::any_of(library.variants, lacks_f16c)) parts.push_back("half");
  return parts;
}

/// Where each call's prepacked weights are in a plan. Calls with the same weights share them.
struct PrepackedLayout {
  PrepackedLayout(const Variant& variant, i64 start) : end(start) {
    for (const KernelCall& call : variant.calls) {
      const bool is_shared = call.prepacker < count_of(offsets);
      offsets.push_back(is_shared ? offsets[call.prepacker] : end);
      if (!is_shared) end += round_up(variant.trees[call.task].prepacked_bytes, tensor_alignment);
    }
  }

  std::vector<i64> offsets;
  i64 end;
};

/// The kernels run one after another, so they share the memory for their own buffers.
i64 workspace_bytes(const Variant& variant) {
  i64 scratch_bytes = 0;
  for (const LoopTree& tree : variant.trees)
    scratch_bytes = std::max(scratch_bytes, tree.workspace_bytes(variant.target.threads));
  return variant.arena_bytes + scratch_bytes;
}

/// Emits a library's main module: the runtime, its tables, and the public functions. A model's kernels are left to
/// `apart`, unless they may need the runtime's conversions of halves, which LLVM calls by fixed names.
class LibraryEmitter {
 public:
  LibraryEmitter(codegen::Builder& builder, const Library& library, KernelObjects& apart)
      : b_(builder),
        apart_(apart),
        library_(library),
        interface_(library.interface),
        is_for_gpu_(library.variants[0].target.is_gpu()),
        ports_(interface_.ports.arguments()),
        runtime_(builder, runtime_parts(library)) {}

  void run() {
    is_for_gpu_ ? add_gpu_variant(library_.variants[0]) : add_cpu_variants();
    runtime_.define_table("calls", calls_);
    runtime_.define_table("places", places_);
    add_ports();
    runtime_.define("weights_file_bytes", library_.weights.bytes);
    runtime_.define("weights_file_checksum", static_cast<i64>(library_.weights.checksum));
    runtime_.define("weights_file_name", runtime_.bytes(library_.weights.name));
    runtime_.define("plans_when_loaded", i64{!is_for_gpu_});
    runtime_.import_as("header_path", interface_.exact_symbol("_header"));
    add_public_functions();
  }

 private:
  using Values = RuntimeLinker::Values;

  const Tensor& port(size_t at) const { return interface_.ports.tensors[ports_[at]]; }

  void add_call(std::vector<RuntimeLinker::Field> fields, const std::vector<Place>& arguments) {
    fields.insert(fields.end(), {count_of(places_), count_of(arguments)});
    calls_.push_back(std::move(fields));
    for (const auto& [region, offset, displacement, row_bytes] : arguments)
      places_.push_back({static_cast<i64>(region), offset, displacement, row_bytes});
  }

  void add_cpu_variants() {
    RuntimeLinker::Rows rows;
    for (const Variant& variant : library_.variants) rows.push_back(add_cpu_variant(variant));
    runtime_.define_table("variants", rows);
    runtime_.define("variant_count", count_of(rows));
    runtime_.define("is_parallel", i64{is_parallel(library_)});
    runtime_.provide(parallel_symbol);
    if (is_parallel(library_)) apart_.share_threads(runtime_.function(parallel_symbol));
  }

  codegen::EntryPoints add_kernel(const LoopTree& tree, const Variant& variant) {
    if (interface_.is_model && !lacks_f16c(variant)) return apart_.declare(b_.module(), tree, variant.target);
    const codegen::EntryPoints entries = emit_kernel(b_, tree, variant.target);
    for (llvm::Function* entry : {entries.prepare, entries.run}) {
      entry->setLinkage(llvm::Function::InternalLinkage);
      entry->setName("entry." + entry->getName());
    }
    return entries;
  }

  /// Gives its row of the table of variants.
  std::vector<RuntimeLinker::Field> add_cpu_variant(const Variant& variant) {
    const Target& target = variant.target;
    std::vector<codegen::EntryPoints> entries;
    i64 features = feature_bit(target.processor.instruction_set);
    i64 bytes_per_thread = 0;
    for (const LoopTree& tree : variant.trees) {
      entries.push_back(add_kernel(tree, variant));
      for (const std::string& name : codegen::extensions_used(tree, target)) features |= feature_bit(name);
      bytes_per_thread = std::max(bytes_per_thread, tree.workspace_bytes(2) - tree.workspace_bytes(1));
    }
    const PrepackedLayout prepacked(variant, 0);
    const int first_call = count_of(calls_);
    for (int at = 0; const KernelCall& call : variant.calls) {
      const bool packs = call.prepacker == at && variant.trees[call.task].prepacked_bytes > 0;
      std::vector<Place> arguments = call.arguments;
      if (!variant.trees[call.task].sizes.empty()) arguments.push_back({hone_port, count_of(ports_)});
      add_call({packs ? entries[call.task].prepare : nullptr, entries[call.task].run, prepacked.offsets[at++]},
               arguments);
    }
    return {runtime_.bytes(target.processor.name),
            features,
            target.threads,
            first_call,
            count_of(variant.calls),
            prepacked.end,
            variant.arena_bytes,
            workspace_bytes(variant),
            bytes_per_thread};
  }

  void add_gpu_variant(const Variant& variant) {
    // A GPU's plan starts with a copy of the weights file.
    const PrepackedLayout prepacked(variant, library_.weights.bytes);
    for (int at = 0; at < count_of(variant.calls); ++at) {
      const KernelCall& call = variant.calls[at];
      for (const cuda::Call& launch : cuda::calls_of(variant.trees[call.task])) {
        if (launch.ahead_of_time && call.prepacker != at) continue;
        std::vector<Place> arguments;
        arguments.reserve(launch.pointers.size());
        for (const auto& [storage, offset] : launch.pointers) {
          arguments.push_back(storage == Storage::argument ? call.arguments[offset]
                              : storage == Storage::prepacked
                                  ? Place{hone_prepacked, prepacked.offsets[at] + offset}
                                  : Place{hone_workspace, variant.arena_bytes + offset});
        }
        for (int size = 0; size < launch.size_count; ++size) arguments.push_back({hone_size, size});
        add_call({runtime_.bytes(launch.kernel + cuda::suffix_of(call.task)), launch.blocks, launch.threads,
                  launch.shared_bytes, i64{launch.ahead_of_time}},
                 arguments);
      }
    }
    const cuda::Nvrtc nvrtc;
    const std::string source = cuda::source_of(variant.trees);
    const auto image = [&](bool unaligned) {
      return runtime_.bytes(nvrtc.compile(source, variant.target.processor.name, unaligned).image);
    };
    runtime_.define_table("images", {{image(false)}, {image(true)}});
    runtime_.define("call_count", count_of(calls_));
    runtime_.define("prepacked_bytes", gpu_prepacked_bytes_ = prepacked.end);
    runtime_.define("workspace_bytes", workspace_bytes(variant));
    runtime_.define("target_name", runtime_.bytes(variant.target.processor.name));
  }

  void add_ports() {
    RuntimeLinker::Rows rows;
    i64 plan_bytes = gpu_prepacked_bytes_;
    for (size_t at = 0; at < ports_.size(); ++at) {
      const bool is_weight = port(at).role == Role::weight;
      rows.push_back({i64{is_weight}, port(at).bytes(), plan_bytes});
      if (is_weight) plan_bytes += round_up(port(at).bytes(), tensor_alignment);
    }
    runtime_.define_table("ports", rows);
    runtime_.define("port_count", count_of(rows));
    runtime_.define("plan_bytes", plan_bytes);
    const std::vector<RunTimeSize>& sizes = interface_.ports.sizes;
    runtime_.define_table("ranges", mapped(sizes, [](const RunTimeSize& size) {
                            return std::vector<RuntimeLinker::Field>{size.range.low, size.range.high};
                          }));
    runtime_.define("size_count", count_of(sizes));
    Json signature{{"name", interface_.name()},
                   {"arguments", arguments_of(interface_.ports)},
                   {"sizes", sizes_of(interface_.ports)}};
    if (interface_.context > 0) signature["context"] = interface_.context;
    runtime_.define("signature", runtime_.bytes(to_text(signature)));
  }

  std::vector<std::string> symbols(const std::string& suffix) const {
    return {interface_.name() + suffix, interface_.exact_symbol(suffix)};
  }

  /// The function takes a plan if it is for the ports other than weights, then the run-time sizes unless it is for
  /// the weights alone, then the wanted ports, and on a GPU a stream.
  void publish_with_ports(const std::string& suffix, const std::string& callee, bool weights, bool others) {
    const auto is_wanted = [&](size_t at) { return port(at).role == Role::weight ? weights : others; };
    const int size_count = others ? count_of(interface_.ports.sizes) : 0;
    std::vector<llvm::Type*> types(weights ? 0 : 1, b_.getPtrTy());
    types.insert(types.end(), size_count, b_.getInt64Ty());
    types.insert(types.end(),
                 std::ranges::count_if(numbers_below(count_of(ports_)), is_wanted) + (is_for_gpu_ ? 1 : 0),
                 b_.getPtrTy());
    runtime_.publish(symbols(suffix), callee, types, [&](const Values& parameters) {
      llvm::Value* null = llvm::ConstantPointerNull::get(b_.getPtrTy());
      auto next = parameters.begin();
      Values arguments;
      if (!weights) arguments.push_back(*next++);
      llvm::Value* array =
          arguments.emplace_back(b_.variable(llvm::ArrayType::get(b_.getPtrTy(), ports_.size() + 1)));
      llvm::Value* sizes = b_.variable(llvm::ArrayType::get(b_.getInt64Ty(), size_count));
      for (i64 at = 0; at < size_count; ++at) b_.CreateStore(*next++, b_.advance(sizes, at * bytes_of(Type::i64)));
      b_.CreateStore(sizes, b_.pointer_slot(array, count_of(ports_)));
      for (int at = 0; at < count_of(ports_); ++at)
        b_.CreateStore(is_wanted(at) ? *next++ : null, b_.pointer_slot(array, at));
      arguments.push_back(is_for_gpu_ ? *next : null);
      return arguments;
    });
  }

  void add_public_functions() {
    if (interface_.context == 0) {
      publish_with_ports("", "runtime_call", true, true);
    } else {
      for (const std::string suffix : {"_open", "_feed", "_rewind", "_close"})
        runtime_.publish(symbols(suffix), "runtime" + suffix);
    }
    runtime_.publish(symbols("_target"), "runtime_target");
    runtime_.publish(symbols("_signature"), "runtime_signature");
    for (const std::string suffix : {"_set_threads", "_use_openmp"}) {
      if (!is_for_gpu_) runtime_.publish(symbols(suffix), "runtime" + suffix);
    }
    if (interface_.is_model) runtime_.publish(symbols("_load"), "runtime_load");
    if (library_.has_array_entry) runtime_.publish({array_entry}, "runtime_call");
    if (!interface_.ports.has_weights()) return;
    publish_with_ports("_prepare", "runtime_prepare", true, false);
    publish_with_ports("_run", "runtime_run", false, true);
    runtime_.publish(symbols("_free"), "runtime_free");
  }

  codegen::Builder& b_;
  KernelObjects& apart_;
  const Library& library_;
  const Interface& interface_;
  bool is_for_gpu_;
  std::vector<int> ports_;
  RuntimeLinker runtime_;
  RuntimeLinker::Rows calls_;
  RuntimeLinker::Rows places_;
  i64 gpu_prepacked_bytes_ = 0;
};

}  // namespace

Variant variant_of_kernel(const Target& target, LoopTree tree) {
  KernelCall call;
  while (count_of(call.arguments) < tree.argument_count)
    call.arguments.push_back({hone_port, count_of(call.arguments)});
  return {target, {std::move(tree)}, {call}};
}

std::map<std::string, std::string> library_files(Compiler& compiler, const Library& library) {
  const std::string& name = library.interface.name();
  std::vector<Target> targets(library.variants.size());
  std::ranges::transform(library.variants, targets.begin(), &Variant::target);
  // A GPU's library runs on the kind of processor that has exported it.
  const Processor processor = targets[0].is_gpu() ? describe_processor("") : targets[0].processor;
  KernelObjects apart(library.interface.exact_symbol(""));
  const std::string object = compiler.compile(processor, Compiler::Output::object, [&](codegen::Builder& builder) {
    LibraryEmitter(builder, library, apart).run();
  });
  std::vector<std::string> objects{object};
  append_all(objects, apart.compile(compiler));
  std::map<std::string, std::string> files{{name + ".h", c_header(library.interface, targets)},
                                           {name + "Config.cmake", cmake_package(library.interface, processor)},
                                           {"lib" + name + ".a", static_library(name, objects)}};
  if (processor.capabilities().runs_linux) files["lib" + name + ".so"] = shared_library(name, objects, processor);
  return files;
}

}  // namespace hone
