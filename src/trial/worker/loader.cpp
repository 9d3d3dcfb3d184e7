#include "trial/worker/loader.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/TargetSelect.h>

#include "backend/common/version.h"
#include "trial/worker/placement.h"

namespace hone {
namespace {

void check(llvm::Error error) {
  if (error) throw std::runtime_error("cannot load the code: " + llvm::toString(std::move(error)));
}

}  // namespace

Loader::Loader() {
  llvm::InitializeNativeTarget();
  auto jit = llvm::orc::LLJITBuilder()
                 .setObjectLinkingLayerCreator([](llvm::orc::ExecutionSession& session, const llvm::Triple&) {
                   return std::make_unique<llvm::orc::ObjectLinkingLayer>(session);
                 })
                 .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                 .create();
  check(jit.takeError());
  jit_ = std::move(*jit);
}

Loader::~Loader() = default;

LoadedCode Loader::load(const std::string& object) {
  auto library = jit_->createJITDylib(std::to_string(loaded_++));
  check(library.takeError());
  LoadedCode code;
  code.owner = std::shared_ptr<llvm::orc::JITDylib>(&*library, [this](llvm::orc::JITDylib* unused) {
    llvm::consumeError(jit_->getExecutionSession().removeJITDylib(*unused));
  });
  // Only a plug-in's code calls OpenMP.
  if (object.find("GOMP_") != std::string::npos) load_openmp();
  const llvm::orc::ExecutorSymbolDef pool(llvm::orc::ExecutorAddr::fromPtr(&hone_parallel),
                                          llvm::JITSymbolFlags::Exported);
  check(library->define(llvm::orc::absoluteSymbols({{jit_->mangleAndIntern(parallel_symbol), pool}})));
  check(jit_->addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  const auto find = [&]<class Function>(const char* name, Function*& pointer) {
    auto symbol = jit_->lookup(*library, name);
    check(symbol.takeError());
    pointer = symbol->template toPtr<Function*>();
  };
  find(prepare_symbol, code.prepare);
  find(run_symbol, code.run);
  return code;
}

}  // namespace hone
