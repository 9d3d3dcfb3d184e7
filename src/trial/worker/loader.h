#pragma once

#include <memory>
#include <string>

namespace llvm::orc {
class LLJIT;
}

namespace hone {

/// A candidate's entry points. The code is unloaded when the last copy of this goes, which must be before its
/// loader.
struct LoadedCode {
  void (*prepare)(void** arguments, void* prepacked, void* workspace) = nullptr;
  void (*run)(void** arguments, const void* prepacked, void* workspace, int threads) = nullptr;
  std::shared_ptr<void> owner;
};

/// Links object files into this process, with no file and no linker program.
class Loader {
 public:
  Loader();
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  LoadedCode load(const std::string& object);

 private:
  std::unique_ptr<llvm::orc::LLJIT> jit_;
  size_t loaded_ = 0;
};

}  // namespace hone
