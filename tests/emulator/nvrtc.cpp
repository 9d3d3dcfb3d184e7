// Stands in for NVRTC. Its "cubin" is the same CUDA text as a library for this host, which the stand-in driver
// runs. With STAND_IN_FAULTS set, some programs get a stray access, an endless loop, a report of spills, or a write
// just before their output. Like the real one, it needs its builtins, and reports nothing for what it may have
// cached.
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <regex>
#include <span>

#include "support/files.h"
#include "support/process.h"

namespace {

constexpr int compilation_error = 6;
constexpr int builtin_operation_failure = 7;

struct HostProgram {
  std::string source;
  std::string log;
  std::string image;
};

std::string replaced(const std::string& text, const char* pattern, const char* replacement) {
  return std::regex_replace(text, std::regex(pattern), replacement);
}

/// Only the syntax of `asm` changes: its text and its operands go to the emulator as they stand.
std::string for_host(std::string text) {
  text = replaced(text, R"(\s*:\s*"memory")", "");
  text = replaced(text, R"re(asm( volatile)?\(("[^"]*")[\s:]*)re", "emulator::ptx($2");
  text = replaced(text, R"re([\s,:]*"[=+](\w)"\()re", ", emulator::output('$1', ");
  text = replaced(text, R"re([\s,:]*"(\w)"\()re", ", emulator::input('$1', ");
  const std::regex kernel(R"(__launch_bounds__\((\d+)(?:, \d+)?\) (\w+)\()");
  std::string entries;
  for (auto each = std::sregex_iterator(text.begin(), text.end(), kernel); each != std::sregex_iterator(); ++each) {
    entries += each->format(R"(extern "C" UNCHECKED void $2_call(void** pointers) { emulator::call($2, pointers); }
extern "C" const int $2_threads = $1;
extern "C" const int* const $2_parameters = emulator::parameter_bytes($2);
)");
  }
  return text + entries;
}

void plant_fault(HostProgram& program) {
  static int built = 0;
  const int turn = ++built % 8;
  if (turn == 4) program.log = "ptxas info : 0 bytes stack frame, 24 bytes spill stores, 24 bytes spill loads";
  if (turn == 5)
    program.source = replaced(program.source, R"(= threadIdx\.x;)", "= threadIdx.x + *(volatile int*)64;");
  if (turn == 6)
    program.source = replaced(program.source, R"(= threadIdx\.x;)", "= threadIdx.x; while (blockIdx.x == 0) {}");
  if (turn == 7)
    program.source = replaced(program.source, R"((\w+)\) \{\n  const int thread)",
                              "$1) {\n  if (threadIdx.x + blockIdx.x == 0) $1[-1] = {};\n  const int thread");
}

hone::Descriptor memory_file(std::string_view contents = "") {
  hone::Descriptor file(memfd_create("stand-in", MFD_CLOEXEC));
  hone::check_call(static_cast<int>(pwrite(file.get(), contents.data(), contents.size(), 0)), "write to memory");
  return file;
}

std::string contents_of(const hone::Descriptor& file) {
  return hone::read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

int give_size(const std::string& bytes, size_t* size) {
  *size = bytes.size() + 1;
  return 0;
}

int give(const std::string& bytes, char* to) {
  std::memcpy(to, bytes.c_str(), bytes.size() + 1);
  return 0;
}

}  // namespace

extern "C" {

int nvrtcCreateProgram(HostProgram** program, const char* source, const char*, int, const char**, const char**) {
  *program = new HostProgram{source};
  return 0;
}

int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 99;
  return 0;
}

int nvrtcDestroyProgram(HostProgram** program) {
  delete std::exchange(*program, nullptr);
  return 0;
}

int nvrtcCompileProgram(HostProgram* program, int count, const char** options) {
  if (!dlopen("libnvrtc-builtins.so.13.99", RTLD_NOW | RTLD_NOLOAD)) return builtin_operation_failure;
  if (std::getenv("STAND_IN_FAULTS")) plant_fault(*program);
  if (std::ranges::count(std::span(options, count), std::string_view("--no-cache")) == 0) program->log.clear();
  std::string text = for_host(program->source);
  for (const std::string_view option : std::span(options, count)) {
    if (option.starts_with("-D")) text.insert(0, fmt::format("#define {}\n", option.substr(2)));
    if (!option.starts_with("--gpu-architecture=")) continue;
    const int architecture = std::atoi(option.data() + option.find('_') + 1);
    text = fmt::format("#define __CUDA_ARCH__ {0}0\n{1}extern \"C\" const int architecture = {0};\n", architecture,
                       text);
  }
  const hone::Descriptor input = memory_file(text);
  const hone::Descriptor log = memory_file();
  const std::string output = std::filesystem::temp_directory_path() / fmt::format("hone-stand-in-{}.so", getpid());
  const pid_t compiler = hone::spawn({"g++",
                                      "-std=c++17",
                                      "-Og",
                                      "-w",
                                      "-pipe",
                                      "-fPIC",
                                      "-shared",
                                      "-fno-exceptions",
                                      "-fno-gnu-unique",
                                      "-fsanitize=thread,alignment,bounds,signed-integer-overflow",
                                      "--param=tsan-instrument-func-entry-exit=0",
                                      "-nostdlib",
                                      "-Wl,-Bsymbolic",
                                      "-include",
                                      EMULATOR_HEADER,
                                      "-xc++",
                                      "-",
                                      "-xnone",
                                      STAND_IN_DRIVER,
                                      "-o",
                                      output},
                                     {{0, input.get()}, {2, log.get()}});
  int status = 0;
  waitpid(compiler, &status, 0);
  program->log += contents_of(log);
  if (status != 0) return compilation_error;
  program->image = hone::read_file(output);
  std::filesystem::remove(output);
  return 0;
}

int nvrtcGetProgramLogSize(HostProgram* program, size_t* size) { return give_size(program->log, size); }
int nvrtcGetProgramLog(HostProgram* program, char* to) { return give(program->log, to); }
int nvrtcGetCUBINSize(HostProgram* program, size_t* size) { return give_size(program->image, size); }
int nvrtcGetCUBIN(HostProgram* program, char* to) { return give(program->image, to); }
int nvrtcGetPTXSize(HostProgram*, size_t* size) { return give_size("", size); }
int nvrtcGetPTX(HostProgram*, char* to) { return give("", to); }
}
