#include "model/loaded_model.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include <cstring>

#include "backend/cuda/device.h"
#include "kernel/check/checker.h"
#include "support/files.h"
#include "support/poison.h"
#include "support/stopwatch.h"
#include "support/wait_meter.h"
#include "trial/worker/guarded_buffer.h"

namespace hone::model {
namespace {

/// A shorter call is repeated even if only one is wanted, since the first is slowed by new pages and threads.
constexpr double long_call_seconds = 0.1;
constexpr double turn_seconds = 0.03;
/// Turns that were disturbed are taken again, until the timing has lasted this many times as long as was meant.
constexpr double most_overrun = 2;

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
LoadedModel::Result timing_of(const std::function<double()>& call, double seconds, bool first_is_slow) {
  const double first = call();
  if (seconds == LoadedModel::once || (first > long_call_seconds && seconds == 0 && !first_is_slow))
    return {.seconds = first};
  LoadedModel::Result result{.seconds = INFINITY, .disturbed = true};
  WaitMeter meter;
  double undisturbed_seconds = 0;
  const Stopwatch watch;
  do {
    const Stopwatch turn;
    if (!meter.is_disturbed([&] {
          result.seconds = std::min(result.seconds, median_seconds(call, std::min(seconds, turn_seconds)));
        })) {
      result.disturbed = false;
      undisturbed_seconds += turn.seconds();
    }
  } while (undisturbed_seconds < seconds && watch.seconds() < most_overrun * seconds);
  return result;
}

}  // namespace

LoadedModel::LoadedModel(Graph graph, const Program& program, const TargetSchedules& target, int gpu)
    : ports_(program.ports), gpu_(gpu) {
  llvm::SmallString<128> folder;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("hone", folder))
    throw std::system_error(error, "cannot make a temporary folder");
  const auto remove = llvm::make_scope_exit([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  const std::filesystem::path path = folder.c_str();
  LibraryWriter writer(path, "model", "0");
  writer.add(graph, program, target);
  graph = {};
  writer.finish(/*has_array_entry=*/true);
  // The temporary folder may be one from which no code can run.
  image_ = memory_file(read_file(path / "libmodel.so"));
  void* handle = dlopen(fmt::format("/proc/self/fd/{}", image_.get()).c_str(), RTLD_NOW);
  if (!handle) throw std::runtime_error(dlerror());
  library_.reset(handle, dlclose);
  require_success(
      reinterpret_cast<int (*)(const char*)>(dlsym(handle, "model_load"))((path / "model.weights").c_str()));
  entry_ = reinterpret_cast<decltype(entry_)>(dlsym(handle, array_entry));
}

LoadedModel::Result LoadedModel::run(const Tensors& inputs, double seconds, SizeValues sizes) const {
  const Kernel sized = sizes.empty() ? ports_ : ports_.at(sizes);
  Tensors ports = inputs;
  while (ports.size() < ports_.tensors.size())
    ports.emplace_back(sized.tensors[ports.size()].bytes(), static_cast<char>(poison_byte));
  Result result = gpu_ < 0 ? run_on_cpu(ports, seconds, sizes.data()) : run_on_gpu(ports, seconds, sizes.data());
  result.outputs.erase(result.outputs.begin(), result.outputs.begin() + count_of(inputs));
  return result;
}

LoadedModel::Result LoadedModel::run_on_cpu(const Tensors& ports, double seconds, i64* sizes) const {
  // A string's bytes straddle cache lines, which no tensor library's do.
  std::vector<GuardedBuffer> buffers(ports.size());
  std::vector<void*> pointers;
  for (size_t at = 0; at < ports.size(); ++at) {
    buffers[at].reset(ports[at].size(), GuardedBuffer::Edge::start,
                      wants_huge_pages(static_cast<i64>(ports[at].size())));
    pointers.push_back(std::memcpy(buffers[at].data(), ports[at].data(), ports[at].size()));
  }
  pointers.push_back(sizes);
  const auto call = [&] {
    const Stopwatch watch;
    require_success(entry_(pointers.data(), nullptr));
    return watch.seconds();
  };
  Result result = timing_of(call, seconds, false);
  for (const GuardedBuffer& buffer : buffers)
    result.outputs.emplace_back(reinterpret_cast<const char*>(buffer.data()), buffer.size());
  return result;
}

LoadedModel::Result LoadedModel::run_on_gpu(const Tensors& ports, double seconds, i64* sizes) const {
  const cuda::Device device(gpu_);
  std::vector<cuda::DeviceBuffer> copies;
  std::vector<void*> pointers;
  for (const std::string& tensor : ports) {
    copies.emplace_back(device, tensor.size()).upload(tensor.data());
    pointers.push_back(std::bit_cast<void*>(copies.back().address()));
  }
  pointers.push_back(sizes);
  const auto call = [&] { return device.time([&] { require_success(entry_(pointers.data(), device.stream())); }); };
  // The device's own clock times it, so a wait for a core does not count.
  Result result{ports, timing_of(call, seconds, true).seconds};
  for (size_t at = 0; at < copies.size(); ++at) copies[at].download(result.outputs[at].data());
  return result;
}

}  // namespace hone::model
