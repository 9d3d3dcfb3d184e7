// Emits a kernel's two entry points. `prepare` packs the weights, once. `run` calls the outermost nests in order.
// A parallel one is split into a share for each thread, which the thread pool runs.
#include "backend/cpu/entry_points.h"

#include <set>

#include "backend/common/version.h"
#include "backend/cpu/machine_cost.h"
#include "backend/cpu/nest_emitter.h"

namespace hone::codegen {
namespace {

/// Where one thread finds its buffers.
struct Frame {
  Value* arguments;
  Value* prepacked;
  Value* workspace;
  Value* thread;
  Value* step = nullptr;  ///< In a recurrence.
};

class EntryEmitter {
 public:
  EntryEmitter(Builder& b, const LoopTree& tree, const Target& target) : b_(b), tree_(tree), target_(target) {}

  llvm::Function* prepare() {
    llvm::Function* function =
        b_.begin_function(prepare_symbol, b_.getVoidTy(), {pointer(), pointer(), pointer()}, true);
    const Frame frame{function->getArg(0), function->getArg(1), function->getArg(2), b_.index(0)};
    for (const Buffer& buffer : tree_.buffers) {
      if (buffer.storage != Storage::prepacked || buffer.argument < 0) continue;
      b_.call("memcpy", pointer(),
              {address_of(buffer, frame), argument(frame, buffer.argument), b_.size(buffer.bytes())});
    }
    for (const int nest : tree_.cpu().prepare) call_nest(nest, frame, {});
    b_.CreateRetVoid();
    return function;
  }

  llvm::Function* run() {
    llvm::Function* function =
        b_.begin_function(run_symbol, b_.getVoidTy(), {pointer(), pointer(), pointer(), b_.getInt32Ty()}, true);
    const Frame frame{function->getArg(0), function->getArg(1), function->getArg(2), b_.index(0)};
    run_regimes(frame, function->getArg(3), tree_.later_regimes);
    b_.CreateRetVoid();
    return function;
  }

 private:
  /// Runs this tree's phases, unless the call has enough work for one of the later regimes.
  void run_regimes(const Frame& frame, Value* threads, std::span<const LoopTree> later) {
    const auto run_phases = [&] {
      for (const std::vector<int>& group : tree_.cpu().grouped_phases()) {
        const auto run_group = [&](const Frame& at) {
          for (const int nest : group)
            tree_.cpu().nests[nest].chunks_per_thread > 0 ? call_in_parallel(nest, at, threads)
                                                          : call_nest(nest, at, {});
        };
        const Nest& first = tree_.cpu().nests[group[0]];
        if (first.recurrence < 0) {
          run_group(frame);
        } else {
          b_.repeat(b_.index(0), with_sizes(frame).emit(first.steps), [&](Value* step) {
            run_group({frame.arguments, frame.prepacked, frame.workspace, frame.thread, step});
          });
        }
      }
    };
    if (later.empty()) return run_phases();
    b_.branch(with_sizes(frame).emit(Condition{later[0].least_work - 1 - tree_.work}), run_phases,
              [&] { EntryEmitter(b_, later[0], target_).run_regimes(frame, threads, later.subspan(1)); });
  }

  Environment with_sizes(const Frame& frame) {
    Environment environment(b_, tree_, target_);
    for (int at = 0; at < count_of(tree_.sizes); ++at)
      environment.sizes.push_back(b_.CreateLoad(b_.getInt64Ty(), word(argument(frame, tree_.argument_count), at)));
    return environment;
  }

  llvm::Type* pointer() { return b_.getPtrTy(); }
  Value* word(Value* array, i64 position) { return b_.advance(array, 8 * position); }
  Value* argument(const Frame& frame, int position) {
    return b_.CreateLoad(pointer(), b_.pointer_slot(frame.arguments, position));
  }

  Value* address_of(const Buffer& buffer, const Frame& frame) {
    switch (buffer.storage) {
      case Storage::prepacked: return b_.advance(frame.prepacked, buffer.offset);
      case Storage::workspace: return b_.advance(frame.workspace, buffer.offset);
      case Storage::local:
        return b_.CreatePtrAdd(b_.advance(frame.workspace, tree_.intermediate_bytes + buffer.offset),
                               b_.CreateMul(frame.thread, b_.index(tree_.local_bytes)));
      case Storage::argument:
      case Storage::unused: break;
    }
    return argument(frame, buffer.argument);
  }

  void collect_buffers(const Nest& nest, std::set<int>& used) const {
    for (const Expr& expr : {nest.value, nest.epilogue, nest.result, nest.partial}) {
      for_each_node(expr, [&](const Node& node) {
        if (is_read(node)) used.insert(node.tensor);
      });
    }
    for (const int child : nest.children) collect_buffers(tree_.cpu().nests[child], used);
  }

  /// Each outermost nest is a function of its own, so that its buffers can be declared not to overlap.
  void call_nest(int index, const Frame& frame, Share share) {
    const Nest& nest = tree_.cpu().nests[index];
    std::set<int> used;
    collect_buffers(nest, used);
    std::vector<Value*> args;
    args.reserve(used.size() + 2);
    for (const int buffer : used) args.push_back(address_of(tree_.buffers[buffer], frame));
    const std::vector<Value*> sizes =
        tree_.runs_ahead_of_time(nest) ? std::vector<Value*>() : with_sizes(frame).sizes;
    append_all(args, sizes);
    if (frame.step) args.push_back(frame.step);
    if (share.begin) args.insert(args.end(), {share.begin, share.end});
    std::vector<llvm::Type*> parameters;
    parameters.reserve(args.size());
    for (const Value* arg : args) parameters.push_back(arg->getType());

    Builder inner(b_.module());
    llvm::Function* function = inner.begin_function("compute." + tree_.buffers[nest.result->tensor].name,
                                                    b_.getVoidTy(), parameters, false);
    inner.options = b_.options;
    if (b_.options.notes_frequencies) function->addFnAttr(nest_attribute, std::to_string(index));
    Environment environment(inner, tree_, target_);
    unsigned position = 0;
    for (const int buffer : used) {
      function->addParamAttr(position, llvm::Attribute::NoAlias);
      environment.buffers[buffer] = function->getArg(position++);
      environment.buffers[buffer]->setName(tree_.buffers[buffer].name);
    }
    while (environment.sizes.size() < sizes.size()) environment.sizes.push_back(function->getArg(position++));
    if (frame.step) environment.step = function->getArg(position++);
    emit_nest(environment, nest,
              share.begin ? Share{function->getArg(position), function->getArg(position + 1)} : Share{});
    inner.CreateRetVoid();
    b_.CreateCall(function, args);
  }

  Value* iterations_of(int nest, const Frame& frame) {
    Environment environment = with_sizes(frame);
    return parallel_iterations(environment, tree_.cpu().nests[nest], 0);
  }

  /// The shares get the frame's three pointers, a counter of the chunks that have been taken, and any step.
  void call_in_parallel(int nest, const Frame& frame, Value* threads) {
    std::vector fields{frame.arguments, frame.prepacked, frame.workspace, b_.index(0)};
    if (frame.step) fields.push_back(frame.step);
    Value* shared = b_.variable(llvm::ArrayType::get(b_.getInt64Ty(), fields.size()));
    for (int at = 0; at < count_of(fields); ++at) b_.CreateStore(fields[at], word(shared, at));
    if (!tree_.sizes.empty()) {
      // A short call wakes no thread that would have nothing to do.
      Value* wanted = b_.smaller(iterations_of(nest, frame), b_.CreateZExt(threads, b_.getInt64Ty()));
      threads = b_.CreateTrunc(wanted, threads->getType());
    }
    if (target_.uses_openmp) {
      b_.call("GOMP_parallel", b_.getVoidTy(), {share_function(nest), shared, threads, b_.getInt32(0)});
    } else {
      b_.call(parallel_symbol, b_.getVoidTy(), {share_function(nest), shared, threads});
    }
  }

  llvm::Function* share_function(int nest) {
    const llvm::IRBuilderBase::InsertPointGuard restore(b_);
    llvm::Function* function =
        b_.begin_function("share", b_.getVoidTy(), {pointer(), b_.getInt32Ty(), b_.getInt32Ty()}, false);
    Value* shared = function->getArg(0);
    // OpenMP passes only the first argument.
    const auto number = [&](int position, const char* openmp_name) {
      Value* value = target_.uses_openmp ? b_.call(openmp_name, b_.getInt32Ty(), {}) : function->getArg(position);
      return b_.CreateZExt(value, b_.getInt64Ty());
    };
    const auto field = [&](int position) { return b_.CreateLoad(pointer(), word(shared, position)); };
    Frame frame{field(0), field(1), field(2), number(1, "omp_get_thread_num")};
    if (tree_.cpu().nests[nest].recurrence >= 0) frame.step = b_.CreateLoad(b_.getInt64Ty(), word(shared, 4));
    Value* threads = number(2, "omp_get_num_threads");
    run_chunks(nest, frame, threads, word(shared, 3));
    b_.CreateRetVoid();
    return function;
  }

  /// A share starts with the chunk of its own number, and then takes whichever is next.
  void run_chunks(int index, const Frame& frame, Value* threads, Value* chunks_taken) {
    const Nest& nest = tree_.cpu().nests[index];
    Value* iterations = iterations_of(index, frame);
    Value* chunks = b_.CreateMul(threads, b_.index(nest.chunks_per_thread));
    const auto run_chunk = [&](Value* chunk) {
      const auto start_of = [&](Value* number) { return b_.CreateUDiv(b_.CreateMul(number, iterations), chunks); };
      const Share share{start_of(chunk), start_of(b_.CreateAdd(chunk, b_.index(1)))};
      b_.branch(b_.CreateICmpSLT(share.begin, share.end), [&] { call_nest(index, frame, share); });
    };
    if (nest.chunks_per_thread == 1) return run_chunk(frame.thread);

    llvm::BasicBlock* before = b_.GetInsertBlock();
    auto* again = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
    auto* done = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
    b_.CreateBr(again);
    b_.SetInsertPoint(again);
    llvm::PHINode* chunk = b_.CreatePHI(b_.getInt64Ty(), 2);
    run_chunk(chunk);
    Value* next = b_.CreateAdd(threads, b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, chunks_taken, b_.index(1),
                                                           llvm::Align(8), llvm::AtomicOrdering::Monotonic));
    chunk->addIncoming(frame.thread, before);
    chunk->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpSLT(next, chunks), again, done);
    b_.SetInsertPoint(done);
  }

  Builder& b_;
  const LoopTree& tree_;
  const Target& target_;
};

}  // namespace

EntryPoints emit_entry_points(Builder& b, const LoopTree& tree, const Target& target) {
  EntryEmitter emitter(b, tree, target);
  return {emitter.prepare(), emitter.run()};
}

}  // namespace hone::codegen
