#include "export/library/linking.h"

#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include <deque>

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

struct Input {
  const std::string& contents;
  const char* extension;
};

std::string run_tool(const std::string& program, const std::vector<Input>& inputs,
                     const std::vector<std::string>& options) {
  std::deque<TemporaryFile> files;
  const TemporaryFile output("out");
  const TemporaryFile log("log");
  std::vector<llvm::StringRef> command{program, "-o", output.path()};
  for (const auto& [contents, extension] : inputs) {
    write_file(files.emplace_back(extension).path().str(), contents);
    command.push_back(files.back().path());
  }
  command.insert(command.end(), options.begin(), options.end());
  if (llvm::sys::ExecuteAndWait(program, command, std::nullopt, {llvm::StringRef(), log.path(), log.path()}) != 0)
    throw std::runtime_error(program + " failed: " + read_file(log.path().str()));
  return read_file(output.path().str());
}

std::vector<Input> inputs_of(const std::vector<std::string>& objects) {
  std::vector<Input> inputs;
  inputs.reserve(objects.size());
  for (const std::string& object : objects) inputs.push_back({object, "o"});
  return inputs;
}

std::string run_lld(const std::vector<Input>& inputs, const std::vector<std::string>& options) {
  for (const char* name : {"ld.lld-19", "ld.lld"}) {
    if (const auto lld = llvm::sys::findProgramByName(name)) return run_tool(*lld, inputs, options);
  }
  throw std::runtime_error("linking for another architecture needs ld.lld on the daemon's PATH; install lld-19");
}

}  // namespace

std::string static_library(const std::string& name, const std::string& object) {
  const std::string file = name + ".o";
  std::vector<llvm::NewArchiveMember> members;
  members.emplace_back(llvm::MemoryBufferRef(object, file));
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) throw std::runtime_error(llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

std::string shared_library(const std::string& name, const std::string& object) {
  const auto cc = llvm::sys::findProgramByName("cc");
  if (!cc) throw std::runtime_error("exporting needs a C compiler named 'cc' on the daemon's PATH, to link with");
  return run_tool(*cc, {{object, "o"}},
                  {"-shared", "-Wl,-soname,lib" + name + ".so", "-Wl,-Bsymbolic,--as-needed", "-lgomp", "-lm"});
}

std::string cross_shared_library(const std::string& name, const std::string& object,
                                 const std::string& empty_object) {
  // Empty libraries stand in for the system's, so that this one names them as its dependencies.
  const auto stand_in = [&](const char* soname) {
    return run_lld({{empty_object, "o"}}, {"-shared", "-soname", soname});
  };
  return run_lld({{object, "o"},
                  {stand_in("libgomp.so.1"), "so"},
                  {stand_in("libm.so.6"), "so"},
                  {stand_in("libc.so.6"), "so"}},
                 {"-shared", "-Bsymbolic", "-soname", "lib" + name + ".so"});
}

std::string static_program(const std::vector<std::string>& objects) {
  return run_lld(inputs_of(objects), {"-static"});
}

}  // namespace hone
