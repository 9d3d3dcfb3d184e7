#include "backend/cuda/nvrtc.h"

#include <fmt/format.h>

#include <memory>
#include <vector>

namespace hone::cuda {
namespace {

/// ptxas reports "24 bytes spill stores" for each kernel.
i64 spill_bytes_in(const std::string& log) {
  constexpr std::string_view phrase = " bytes spill stores";
  i64 bytes = 0;
  for (size_t at = log.find(phrase); at != std::string::npos; at = log.find(phrase, at + 1))
    bytes += std::stoll(log.substr(log.rfind(' ', at - 1) + 1));
  return bytes;
}

}  // namespace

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
  if (unaligned) options.push_back("-DHONE_UNALIGNED");
  const int status = call("nvrtcCompileProgram", program, count_of(options), options.data());
  const std::string log = output_of(program, "nvrtcGetProgramLog");
  if (status != 0)
    throw std::runtime_error(fmt::format("NVRTC failed with code {}: {:.2000}", status, log.c_str()));
  return {output_of(program, "nvrtcGetCUBIN"), output_of(program, "nvrtcGetPTX").c_str(), spill_bytes_in(log)};
}

}  // namespace hone::cuda
