#include "export/library/linking.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/InterfaceStub/ELFObjHandler.h>
#include <llvm/InterfaceStub/IFSStub.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include <deque>

#include "support/files.h"
#include "support/process.h"
#include "support/ranges.h"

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

using TemporaryFiles = std::deque<TemporaryFile>;

std::string run_lld(const TemporaryFiles& inputs, const std::vector<std::string>& options) {
  const std::string lld = find_tool({"ld.lld-19", "ld.lld"}, "lld-19");
  const TemporaryFile output("out");
  const TemporaryFile log("log");
  std::vector<llvm::StringRef> command{lld, "-o", output.path()};
  for (const TemporaryFile& input : inputs) command.push_back(input.path());
  command.insert(command.end(), options.begin(), options.end());
  if (llvm::sys::ExecuteAndWait(lld, command, std::nullopt, {llvm::StringRef(), log.path(), log.path()}) != 0)
    throw std::runtime_error(lld + " failed: " + read_file(log.path().str()));
  return read_file(output.path().str());
}

/// A library with nothing but its name, which makes the linker note that name as a dependency.
void write_stub(const TemporaryFile& file, const char* soname, const Processor& processor) {
  llvm::ifs::IFSStub stub;
  stub.SoName = soname;
  stub.Target.Arch = processor.architecture() == Architecture::x86 ? llvm::ELF::EM_X86_64 : llvm::ELF::EM_AARCH64;
  stub.Target.Endianness = llvm::ifs::IFSEndiannessType::Little;
  stub.Target.BitWidth = llvm::ifs::IFSBitWidthType::IFS64;
  if (llvm::Error error = llvm::ifs::writeBinaryStub(file.path(), stub))
    throw std::runtime_error(llvm::toString(std::move(error)));
}

}  // namespace

std::string find_tool(std::initializer_list<const char*> names, const std::string& package) {
  for (const char* name : names) {
    if (const std::filesystem::path own = sibling_program("../libexec/hone") / name; exists(own)) return own;
  }
  for (const char* name : names) {
    if (const auto found = llvm::sys::findProgramByName(name)) return *found;
  }
  throw std::runtime_error(std::string(*names.begin()) + " is not on the daemon's PATH; install " + package);
}

std::string static_library(const std::string& name, const std::vector<std::string>& objects) {
  // A member only refers to its name.
  std::deque<std::string> files;
  const std::vector<llvm::NewArchiveMember> members = mapped(objects, [&](const std::string& object) {
    files.push_back(name + (files.empty() ? "" : "." + std::to_string(files.size())) + ".o");
    return llvm::NewArchiveMember(llvm::MemoryBufferRef(object, files.back()));
  });
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) throw std::runtime_error(llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

std::string shared_library(const std::string& name, const std::vector<std::string>& objects,
                           const Processor& processor) {
  TemporaryFiles inputs;
  for (const std::string& object : objects) write_file(inputs.emplace_back("o").path().str(), object);
  // Before glibc 2.34, threads and dlopen had libraries of their own. Later ones still have those names.
  for (const char* soname : {"libm.so.6", "libpthread.so.0", "libdl.so.2", "libc.so.6"})
    write_stub(inputs.emplace_back("so"), soname, processor);
  return run_lld(inputs, {"-shared", "-Bsymbolic", "-z", "now", "--eh-frame-hdr", "-soname", "lib" + name + ".so"});
}

std::string static_program(const std::vector<std::string>& objects) {
  TemporaryFiles inputs;
  for (const std::string& object : objects) write_file(inputs.emplace_back("o").path().str(), object);
  return run_lld(inputs, {"-static"});
}

}  // namespace hone
