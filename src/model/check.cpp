#include "model/check.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>

#include <cmath>

#include "check/checker.h"
#include "check/inputs.h"
#include "cuda/device.h"
#include "model/folder.h"
#include "model/onnx/file.h"
#include "support/stopwatch.h"

namespace hone::model {
namespace {

constexpr double tolerance = 1e-3;
constexpr double tolerance_of_halves = 4e-2;
/// A shorter call is repeated even if only one is wanted, since the first is slowed by new pages and threads.
constexpr double long_call_seconds = 0.1;
constexpr double median_span_seconds = 0.03;

/// Integers are 0 or 1, which suits tokens, masks and flags alike.
std::vector<std::string> tensors_for(const Kernel& ports) {
  std::vector<std::string> tensors;
  Rng rng(1);
  for (const Tensor& port : ports.tensors) {
    std::string& bytes = tensors.emplace_back(port.bytes(), static_cast<char>(Checker::poison));
    if (port.role == Role::output) continue;
    if (is_float(port.type)) fill(port, bytes.data(), Pattern::reals, tensors.size());
    for (i64 at = 0; at < port.elements() && !is_float(port.type); ++at)
      write_number(port.type, 0, at == 0 || rng.chance(0.7) ? 1 : 0, bytes.data() + at * bytes_of(port.type));
  }
  return tensors;
}

void require_success(int status) {
  if (status != 0) throw std::runtime_error(fmt::format("the model's library returned {}", status));
}

double median_seconds(const std::function<double()>& call, double seconds) {
  std::vector<double> times;
  for (const Stopwatch watch; times.empty() || watch.seconds() < seconds;) times.push_back(call());
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

/// The best median of short turns, since other load only ever adds time.
double quiet_seconds(const std::function<double()>& call, double seconds, bool first_is_slow) {
  const double first = call();
  if (first > long_call_seconds && seconds == 0 && !first_is_slow) return first;
  const Stopwatch watch;
  double best = median_seconds(call, std::min(seconds, median_span_seconds));
  while (watch.seconds() < seconds) best = std::min(best, median_seconds(call, median_span_seconds));
  return best;
}

using Entry = int (*)(void* const*, void*);

void run_on_cpu(Entry entry, Trial& trial, double seconds) {
  std::vector<void*> pointers;
  pointers.reserve(trial.tensors.size());
  for (std::string& tensor : trial.tensors) pointers.push_back(tensor.data());
  const auto call = [&] {
    const Stopwatch watch;
    require_success(entry(pointers.data(), nullptr));
    return watch.seconds();
  };
  trial.seconds = quiet_seconds(call, seconds, false);
}

void run_on_gpu(Entry entry, Trial& trial, double seconds, int gpu) {
  const cuda::Device device(gpu);
  std::vector<cuda::DeviceBuffer> copies;
  std::vector<void*> pointers;
  for (const std::string& tensor : trial.tensors) {
    copies.emplace_back(device, tensor.size()).upload(tensor.data());
    pointers.push_back(std::bit_cast<void*>(copies.back().address()));
  }
  const auto call = [&] { return device.time([&] { require_success(entry(pointers.data(), device.stream())); }); };
  trial.seconds = quiet_seconds(call, seconds, true);
  for (size_t at = 0; at < copies.size(); ++at) copies[at].download(trial.tensors[at].data());
}

}  // namespace

Trial try_model(Graph graph, const Program& program, LibraryOrder order, int gpu, double seconds) {
  llvm::SmallString<128> folder;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("hone", folder))
    throw std::system_error(error, "cannot make a temporary folder");
  order.folder = folder.c_str();
  order.has_array_entry = true;
  Program renamed = program;
  renamed.ports.name = "model";
  std::shared_ptr<void> library;
  {
    const auto remove = llvm::make_scope_exit([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
    write_library(graph, renamed, order);
    graph = {};
    void* handle = dlopen((order.folder / "libmodel.so").c_str(), RTLD_NOW);
    if (!handle) throw std::runtime_error(dlerror());
    library.reset(handle, dlclose);
    require_success(reinterpret_cast<int (*)(const char*)>(dlsym(handle, "model_load"))(nullptr));
  }
  const auto entry = reinterpret_cast<Entry>(dlsym(library.get(), array_entry));
  Trial trial{tensors_for(program.ports)};
  gpu < 0 ? run_on_cpu(entry, trial, seconds) : run_on_gpu(entry, trial, seconds, gpu);
  return trial;
}

double compare_outputs(const Kernel& ports, const Trial& actual, const Trial& expected, bool has_halves) {
  double largest = 0;
  for (size_t id = 0; id < ports.tensors.size(); ++id) {
    const Tensor& port = ports.tensors[id];
    const auto element = [&](const Trial& trial, i64 at) {
      const Number number = read_number(port.type, trial.tensors[id].data(), at);
      return is_float(port.type) ? number.real : static_cast<double>(number.integer);
    };
    double scale = 0;
    double gap = 0;
    for (i64 at = 0; at < port.elements() && port.role == Role::output; ++at) {
      // As in a kernel, anything is right where the result is not a number.
      if (!std::isfinite(element(expected, at))) continue;
      scale = std::max(scale, std::abs(element(expected, at)));
      const double difference = std::abs(element(actual, at) - element(expected, at));
      gap = std::isnan(difference) ? INFINITY : std::max(gap, difference);
    }
    const double relative = gap / (scale > 0 ? scale : 1);
    if (relative > (has_halves ? tolerance_of_halves : tolerance)) {
      throw std::runtime_error(
          fmt::format("the tuned model's output '{}' differs from the untuned one's by {:.2g} of its scale",
                      printable(port.name), relative));
    }
    largest = std::max(largest, relative);
  }
  return largest;
}

}  // namespace hone::model
