#pragma once

#include <llvm/Support/FileUtilities.h>

#include <filesystem>
#include <fstream>

#include "model/program.h"
#include "trial/requests/measurement.h"

namespace hone::model {

/// Writes a model's library. It takes one target at a time, so that only one graph is ever in memory.
class LibraryWriter {
 public:
  /// An earlier export in the folder stays whole until `finish`.
  LibraryWriter(const std::filesystem::path& folder, const std::string& name, const std::string& identity);

  /// Targets may have different programs. A constant that several of them use is stored once.
  void add(Graph& graph, const Program& program, const TargetSchedules& target);
  /// Writes the header, the libraries and the weights, and gives their names.
  std::vector<std::string> finish(bool has_array_entry = false);

 private:
  i64 store(const std::string& constant);
  WeightsFile finish_weights();

  std::filesystem::path folder_;
  std::filesystem::path draft_;
  llvm::FileRemover remover_;
  std::ofstream weights_;
  i64 weights_end_ = tensor_alignment;          ///< The start is kept for a checksum.
  std::map<std::pair<u64, u64>, i64> offsets_;  ///< By a hash of the constant.
  Library library_;
};

}  // namespace hone::model
