#include "backend/cpu/machine_cost.h"

#include <llvm/CodeGen/MachineBlockFrequencyInfo.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSchedule.h>
#include <llvm/IR/Function.h>

#include <algorithm>
#include <utility>

namespace hone::codegen {
namespace {

constexpr double cycles_of_a_call = 40;

class BlockModel {
 public:
  explicit BlockModel(const llvm::TargetSubtargetInfo& processor) : registers_(*processor.getRegisterInfo()) {
    model_.init(&processor);
  }

  double cycles(const llvm::MachineBasicBlock& block) const {
    double calls = 0;
    for (const llvm::MachineInstr& instruction : block) calls += instruction.isCall() ? cycles_of_a_call : 0;
    // Hexagon's compiler has made packets, of which one issues at a time.
    if (!model_.hasInstrSchedModel())
      return calls +
             static_cast<double>(llvm::count_if(block, [](auto& each) { return !each.isMetaInstruction(); }));
    return calls + std::max(busiest_unit(block), block.isSuccessor(&block) ? recurrence(block) : 0);
  }

 private:
  struct Writer {
    const llvm::MachineInstr* instruction;
    unsigned operand;
    double issued;
  };

  double busiest_unit(const llvm::MachineBasicBlock& block) const {
    std::vector<double> load(model_.getNumProcResourceKinds());
    double issue = 0;
    for (const llvm::MachineInstr& instruction : block) {
      const llvm::MCSchedClassDesc* kind = model_.resolveSchedClass(&instruction);
      if (instruction.isMetaInstruction() || !kind->isValid()) continue;
      issue += static_cast<double>(kind->NumMicroOps) / model_.getIssueWidth();
      for (const auto& use : llvm::make_range(model_.getWriteProcResBegin(kind), model_.getWriteProcResEnd(kind))) {
        load[use.ProcResourceIdx] +=
            static_cast<double>(use.ReleaseAtCycle) / model_.getProcResource(use.ProcResourceIdx)->NumUnits;
      }
    }
    return std::max(issue, std::ranges::max(load));
  }

  /// What each turn of a loop adds because of the results that it waits for.
  double recurrence(const llvm::MachineBasicBlock& block) const {
    const bool in_order = !model_.getMCSchedModel()->isOutOfOrder();
    std::map<unsigned, Writer> writers;
    std::map<const llvm::MachineInstr*, double> earlier_turn;
    double previous = 0;
    double slowest = 0;
    for (int turn = 0; turn < 4; ++turn) {
      slowest = 0;
      for (const llvm::MachineInstr& instruction : block) {
        if (instruction.isMetaInstruction()) continue;
        double issued = in_order ? previous + 1.0 / model_.getIssueWidth() : 0;
        for (const llvm::MachineOperand& read : instruction.all_uses()) {
          const auto writer = read.getReg() && read.readsReg() ? writers.find(unit_of(read)) : writers.end();
          if (writer == writers.end()) continue;
          const auto& [source, operand, when] = writer->second;
          issued = std::max(
              issued, when + model_.computeOperandLatency(source, operand, &instruction, read.getOperandNo()));
        }
        for (const llvm::MachineOperand& written : instruction.all_defs())
          writers[unit_of(written)] = {&instruction, written.getOperandNo(), issued};
        slowest = std::max(slowest, issued - std::exchange(earlier_turn[&instruction], issued));
        previous = issued;
      }
    }
    return slowest;
  }

  /// The same for all the widths of a register.
  unsigned unit_of(const llvm::MachineOperand& operand) const {
    return *registers_.regunits(operand.getReg()).begin();
  }

  const llvm::TargetRegisterInfo& registers_;
  llvm::TargetSchedModel model_;
};

class MachineCostPass : public llvm::MachineFunctionPass {
 public:
  explicit MachineCostPass(std::map<int, double>& cycles) : MachineFunctionPass(identity), cycles_(cycles) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::MachineBlockFrequencyInfoWrapperPass>();
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!function.getFunction().hasFnAttribute(nest_attribute)) return false;
    const auto& frequencies = getAnalysis<llvm::MachineBlockFrequencyInfoWrapperPass>().getMBFI();
    const BlockModel model(function.getSubtarget());
    double& total = cycles_[static_cast<int>(function.getFunction().getFnAttributeAsParsedInteger(nest_attribute))];
    for (const llvm::MachineBasicBlock& block : function)
      total += frequencies.getBlockFreqRelativeToEntryBlock(&block) * model.cycles(block);
    return false;
  }

 private:
  static inline char identity = 0;

  std::map<int, double>& cycles_;
};

}  // namespace

llvm::Pass* make_machine_cost_pass(std::map<int, double>& cycles_by_nest) {
  return new MachineCostPass(cycles_by_nest);
}

}  // namespace hone::codegen
