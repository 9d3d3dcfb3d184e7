#include "backend/cuda/nvrtc.h"

#include <fmt/format.h>
#include <glob.h>

#include <memory>
#include <span>
#include <sstream>

#include "backend/cuda/driver.h"
#include "support/process.h"

namespace hone::cuda {
namespace {

constexpr int oldest_release = 12;
constexpr int latest_release = 13;
/// From this version on it keeps compiled programs, and gives no report for one that it has kept.
constexpr std::pair first_with_cache{12, 9};

/// ptxas reports "24 bytes spill stores" for each kernel.
i64 spill_bytes_in(const std::string& log) {
  constexpr std::string_view phrase = " bytes spill stores";
  i64 bytes = 0;
  for (size_t at = log.find(phrase); at != std::string::npos; at = log.find(phrase, at + 1))
    bytes += std::stoll(log.substr(log.rfind(' ', at - 1) + 1));
  return bytes;
}

/// Patterns for the folders into which pip may have put NVIDIA's packages, as it does for PyTorch.
std::vector<std::string> package_folders() {
  // In a wheel, the programs are in hone/bin.
  std::vector<std::string> folders{sibling_program("../..")};
  std::istringstream path(std::getenv("PATH") ? std::getenv("PATH") : "");
  for (std::string folder; std::getline(path, folder, ':');) {
    if (folder.starts_with('/')) folders.push_back(folder + "/../lib/python3*/*-packages");
  }
  return folders;
}

SharedLibrary find_nvrtc() {
  const int driver = driver_release();
  if (driver == 0 || driver >= latest_release)
    return {"NVRTC, which the CUDA Toolkit and PyTorch have", nvrtc_paths(latest_release)};
  return {fmt::format("NVRTC that suits a driver for CUDA {}", driver),
          nvrtc_paths(std::max(driver, oldest_release))};
}

}  // namespace

std::vector<std::string> nvrtc_paths(int newest_release) {
  std::vector<std::string> paths;
  for (int release = newest_release; release >= oldest_release; --release) {
    const std::string name = fmt::format("libnvrtc.so.{}", release);
    paths.insert(paths.end(), {name, "/usr/local/cuda/lib64/" + name});
    for (const std::string& folder : package_folders()) {
      glob_t found{};
      glob(fmt::format("{}/nvidia/*/lib/{}", folder, name).c_str(), 0, nullptr, &found);
      for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) paths.emplace_back(path);
      globfree(&found);
    }
  }
  return paths;
}

Nvrtc::Nvrtc() : Nvrtc(find_nvrtc()) {}

Nvrtc::Nvrtc(SharedLibrary library) : library_(library) {
  call("nvrtcVersion", &version_.first, &version_.second);
  // It opens its other half by a bare name, which finds one that is loaded already, but not one that lies beside
  // it.
  Dl_info own{};
  dladdr(library_.find("nvrtcVersion"), &own);
  const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", version_.first, version_.second);
  const SharedLibrary loaded("library of NVRTC's builtins",
                             {std::filesystem::path(own.dli_fname).replace_filename(builtins), builtins});
}

std::string Nvrtc::output_of(void* program, const std::string& getter) const {
  size_t size = 0;
  const bool sized = call((getter + "Size").c_str(), program, &size) == 0;
  std::string bytes(size, '\0');
  if (!sized || call(getter.c_str(), program, bytes.data()) != 0) throw std::runtime_error(getter + " failed");
  return bytes;
}

Compiled Nvrtc::compile(const std::string& source, const std::string& architecture, bool unaligned) const {
  void* program = nullptr;
  if (call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0)
    throw std::runtime_error("nvrtcCreateProgram failed");
  const std::shared_ptr<void> owner(program, [this](void* done) { call("nvrtcDestroyProgram", &done); });
  const std::string for_architecture = "--gpu-architecture=" + architecture;
  std::vector<const char*> options{for_architecture.c_str(), "--std=c++17", "--ptxas-options=-v"};
  if (version_ >= first_with_cache) options.push_back("--no-cache");
  if (unaligned) options.push_back("-DHONE_UNALIGNED");
  const int status = call("nvrtcCompileProgram", program, count_of(options), options.data());
  const std::string log = output_of(program, "nvrtcGetProgramLog");
  if (status != 0)
    throw std::runtime_error(fmt::format("NVRTC failed with code {}: {:.2000}", status, log.c_str()));
  return {output_of(program, "nvrtcGetCUBIN"), output_of(program, "nvrtcGetPTX").c_str(), spill_bytes_in(log)};
}

}  // namespace hone::cuda
