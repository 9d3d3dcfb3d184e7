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

std::string run_cc(const std::string& contents, const char* extension, const std::vector<std::string>& options) {
  const auto cc = llvm::sys::findProgramByName("cc");
  if (!cc) throw std::runtime_error("exporting needs a C compiler named 'cc' on the daemon's PATH, to link with");
  const TemporaryFile input(extension);
  const TemporaryFile output("out");
  const TemporaryFile log("log");
  write_file(input.path().str(), contents);
  std::vector<llvm::StringRef> command{*cc, "-o", output.path(), input.path()};
  command.insert(command.end(), options.begin(), options.end());
  if (llvm::sys::ExecuteAndWait(*cc, command, std::nullopt, {llvm::StringRef(), log.path(), log.path()}) != 0)
    throw std::runtime_error("cc failed: " + read_file(log.path().str()));
  return read_file(output.path().str());
}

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
  return run_cc(object, "o",
                {"-shared", "-Wl,-soname,lib" + name + ".so", "-Wl,-Bsymbolic,--as-needed", "-lgomp", "-lm"});
}

std::string compile_c(const std::string& source, std::vector<std::string> options) {
  options.insert(options.end(), {"-c", "-fPIC"});
  return run_cc(source, "c", options);
}

}  // namespace hone
