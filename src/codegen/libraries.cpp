#include "codegen/libraries.h"

#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include "support/files.h"

namespace hone {
namespace {

class TemporaryFile {
 public:
  explicit TemporaryFile(const char* extension) {
    if (const std::error_code error = llvm::sys::fs::createTemporaryFile("hone", extension, path_)) {
      throw std::system_error(error, "cannot make a temporary file");
    }
    remover_.setFile(path_);
  }
  llvm::StringRef path() const { return path_; }

 private:
  llvm::SmallString<128> path_;
  llvm::FileRemover remover_;
};

}  // namespace

std::string static_library(const std::string& name, const std::string& object) {
  const std::string member_name = name + ".o";
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(object, member_name));
  auto archive =
      llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) throw std::runtime_error(llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

std::string shared_library(const std::string& name, const std::string& object) {
  const auto linker = llvm::sys::findProgramByName("cc");
  if (!linker)
    throw std::runtime_error("exporting needs a C compiler named 'cc' on the daemon's PATH, to link with");
  const TemporaryFile input("o");
  const TemporaryFile output("so");
  const TemporaryFile log("log");
  write_file(input.path().str(), object);
  const std::string soname = "-Wl,-soname,lib" + name + ".so";
  const int status = llvm::sys::ExecuteAndWait(*linker,
                                               {*linker, "-shared", "-o", output.path(), input.path(), soname,
                                                "-Wl,-Bsymbolic,--as-needed", "-lgomp", "-lm"},
                                               std::nullopt, {llvm::StringRef(), log.path(), log.path()});
  if (status != 0) throw std::runtime_error("linking failed: " + read_file(log.path().str()));
  return read_file(output.path().str());
}

}  // namespace hone
