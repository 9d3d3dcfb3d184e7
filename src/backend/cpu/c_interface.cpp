#include "backend/cpu/c_interface.h"

#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <sys/mman.h>

#include "backend/cpu/dot.h"
#include "backend/cpu/pages.h"
#include "backend/cpu/processor_check.h"
#include "export/header/c_header.h"

namespace hone::codegen {
namespace {

class InterfaceEmitter {
 public:
  InterfaceEmitter(Builder& b, const Kernel& kernel, const LoopTree& tree, const Target& target,
                   EntryPoints entries)
      : b_(b), kernel_(kernel), tree_(tree), target_(target), entries_(entries), arguments_(kernel.arguments()) {}

  void run() {
    supported_ = emit_processor_check(b_, target_.processor, extensions_used(tree_, target_));
    spare_workspace_ = b_.global(b_.getPtrTy(), "spare.workspace");
    free_workspace_at_unload();
    llvm::Function* execute = run_function(kernel_.has_weights());
    if (kernel_.has_weights()) one_shot_function(prepare_function(), execute, free_function());
  }

 private:
  Value* null() { return llvm::ConstantPointerNull::get(b_.getPtrTy()); }
  Value* status(Status code) { return b_.getInt32(static_cast<std::uint32_t>(code)); }
  Value* allocate(i64 bytes) {
    const bool huge = wants_huge_pages(bytes) && b_.options.can.runs_linux;
    const i64 unit = huge ? huge_page_bytes : std::max(64, target_.vector_bytes);
    Value* size = b_.size(round_up(std::max<i64>(bytes, 1), unit));
    // The C library of Hexagon's SDK is older than aligned_alloc.
    Value* memory =
        b_.call(!b_.options.can.runs_linux ? "memalign" : "aligned_alloc", b_.getPtrTy(), {b_.size(unit), size});
    if (huge) {
      b_.branch(b_.CreateIsNotNull(memory),
                [&] { b_.call("madvise", b_.getInt32Ty(), {memory, size, b_.getInt32(MADV_HUGEPAGE)}); });
    }
    return memory;
  }
  void release(Value* memory) { b_.call("free", b_.getVoidTy(), {memory}); }
  void return_if(Value* condition, Value* result) {
    b_.branch(condition, [&] { b_.CreateRet(result); });
  }
  bool is_weight(size_t position) const { return kernel_.tensors[arguments_[position]].role == Role::weight; }
  size_t count_arguments(bool weights) const {
    return std::ranges::count_if(arguments_,
                                 [&](int id) { return (kernel_.tensors[id].role == Role::weight) == weights; });
  }
  llvm::Function* begin(const std::string& suffix, llvm::Type* result, size_t pointers) {
    return b_.begin_function(kernel_.name + suffix, result, std::vector<llvm::Type*>(pointers, b_.getPtrTy()),
                             true);
  }

  Value* swap_workspace(Value* replacement) {
    return b_.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, spare_workspace_, replacement, llvm::MaybeAlign(),
                              llvm::AtomicOrdering::AcquireRelease);
  }

  void free_workspace_at_unload() {
    llvm::Function* function = b_.begin_function("library.unload", b_.getVoidTy(), {}, false);
    release(swap_workspace(null()));
    b_.CreateRetVoid();
    llvm::appendToGlobalDtors(b_.module(), function, 65535);
  }

  /// One workspace is kept between calls, so it stays in cache. A call that finds it taken allocates its own.
  void with_workspace(const std::function<void()>& on_failure, const std::function<void(Value*)>& use) {
    const i64 bytes = tree_.workspace_bytes(target_.threads);
    if (bytes == 0) return use(null());
    llvm::AllocaInst* slot = b_.variable(b_.getPtrTy());
    Value* spare = swap_workspace(null());
    b_.CreateStore(spare, slot);
    b_.branch(b_.CreateIsNull(spare), [&] { b_.CreateStore(allocate(bytes), slot); });
    Value* workspace = b_.CreateLoad(b_.getPtrTy(), slot);
    b_.branch(b_.CreateIsNull(workspace), on_failure);
    use(workspace);
    release(swap_workspace(workspace));
  }

  /// Lays out the function's parameters, from `first` on, as the weights or as the other arguments.
  Value* gather_arguments(llvm::Function* function, unsigned first, bool weights) {
    Value* array = b_.variable(llvm::ArrayType::get(b_.getPtrTy(), arguments_.size()));
    for (size_t at = 0; at < arguments_.size(); ++at) {
      b_.CreateStore(is_weight(at) == weights ? function->getArg(first++) : null(),
                     b_.pointer_slot(array, static_cast<i64>(at)));
    }
    return array;
  }

  llvm::Function* run_function(bool takes_plan) {
    llvm::Function* function =
        begin(takes_plan ? "_run" : "", b_.getInt32Ty(), count_arguments(false) + (takes_plan ? 1 : 0));
    return_if(b_.CreateNot(b_.CreateCall(supported_)), status(Status::unsupported_processor));
    for (llvm::Argument& pointer : function->args())
      return_if(b_.CreateIsNull(&pointer), status(Status::null_pointer));
    Value* arguments = gather_arguments(function, takes_plan ? 1 : 0, false);
    Value* threads = b_.getInt32(1);
    if (tree_.is_parallel())
      threads = b_.smaller(b_.call("omp_get_max_threads", b_.getInt32Ty(), {}), b_.getInt32(target_.threads));
    with_workspace([&] { b_.CreateRet(status(Status::out_of_memory)); },
                   [&](Value* workspace) {
                     b_.CreateCall(entries_.run,
                                   {arguments, takes_plan ? function->getArg(0) : null(), workspace, threads});
                   });
    b_.CreateRet(status(Status::success));
    return function;
  }

  llvm::Function* prepare_function() {
    llvm::Function* function = begin("_prepare", b_.getPtrTy(), count_arguments(true));
    return_if(b_.CreateNot(b_.CreateCall(supported_)), null());
    for (llvm::Argument& pointer : function->args()) return_if(b_.CreateIsNull(&pointer), null());
    Value* plan = allocate(tree_.plan_bytes);
    return_if(b_.CreateIsNull(plan), null());
    const auto give_up = [&] {
      release(plan);
      b_.CreateRet(null());
    };
    with_workspace(give_up, [&](Value* workspace) {
      b_.CreateCall(entries_.prepare, {gather_arguments(function, 0, true), plan, workspace});
    });
    b_.CreateRet(plan);
    return function;
  }

  llvm::Function* free_function() {
    llvm::Function* function = begin("_free", b_.getVoidTy(), 1);
    release(function->getArg(0));
    b_.CreateRetVoid();
    return function;
  }

  void one_shot_function(llvm::Function* prepare, llvm::Function* execute, llvm::Function* discard) {
    llvm::Function* function = begin("", b_.getInt32Ty(), arguments_.size());
    return_if(b_.CreateNot(b_.CreateCall(supported_)), status(Status::unsupported_processor));
    std::vector<Value*> weights;
    std::vector<Value*> others{nullptr};
    for (llvm::Argument& pointer : function->args()) {
      return_if(b_.CreateIsNull(&pointer), status(Status::null_pointer));
      (is_weight(pointer.getArgNo()) ? weights : others).push_back(&pointer);
    }
    Value* plan = others[0] = b_.CreateCall(prepare, weights);
    return_if(b_.CreateIsNull(plan), status(Status::out_of_memory));
    Value* result = b_.CreateCall(execute, others);
    b_.CreateCall(discard, {plan});
    b_.CreateRet(result);
  }

  Builder& b_;
  const Kernel& kernel_;
  const LoopTree& tree_;
  const Target& target_;
  EntryPoints entries_;
  std::vector<int> arguments_;
  llvm::Function* supported_ = nullptr;
  Value* spare_workspace_ = nullptr;
};

}  // namespace

void emit_c_interface(Builder& b, const Kernel& kernel, const LoopTree& tree, const Target& target,
                      EntryPoints entries) {
  for (llvm::Function* entry : {entries.prepare, entries.run}) {
    entry->setLinkage(llvm::Function::InternalLinkage);
    entry->setName("entry." + entry->getName());
  }
  InterfaceEmitter(b, kernel, tree, target, entries).run();
}

}  // namespace hone::codegen
