#include <algorithm>
#include <cmath>

#include "export/library/constants.h"
#include "trial/worker/loaded_candidate.h"

namespace hone {
namespace {

/// Events are good to about a microsecond.
constexpr double graph_seconds = 200e-6;
/// Up to here, the host's time for a launch would show.
constexpr double needs_graph_seconds = 2e-3;
constexpr double most_graph_calls = 64;

class GpuCandidate : public LoadedCandidate {
 public:
  explicit GpuCandidate(const cuda::Device& device) : device_(device) {}

 private:
  using Memory = cuda::LoadedProgram::Memory;

  void reserve(cuda::DeviceBuffer& buffer, size_t bytes) {
    if (buffer.address() != 0 && buffer.size() >= bytes) return buffer.poison();
    buffer = {};
    buffer = {device_, bytes};
  }

  void prepare(const Artifact& artifact) override {
    graph_.reset();
    reserve(prepacked_, artifact.prepacked_bytes);
    reserve(workspace_, artifact.workspace_bytes);
    if (cold_weights_) reserve(cache_filler_, 2 * device_.machine.hardware.l2_bytes);
    memory_ = {mapped(bench_->copies_on(device_), &cuda::DeviceBuffer::address), prepacked_.address(),
               workspace_.address(), bench_->source.anchor};
    prepacked_bytes_ = artifact.prepacked_bytes;
    program_.emplace(device_, decode<cuda::Program>(artifact.object));
    program_->launch(memory_, true);
    device_.wait();
  }

  double sample(double known_seconds) override {
    const auto call = [&] { program_->launch(memory_, false); };
    const bool needs_graph = known_seconds <= needs_graph_seconds;
    // The first time that is known includes the host's part of a launch, so the graph may have to grow.
    const int calls = static_cast<int>(std::clamp(std::ceil(graph_seconds / known_seconds), 1.0, most_graph_calls));
    if (needs_graph && (!graph_ || calls >= 2 * graph_calls_)) record_graph(calls);
    // A GPU cannot drop one buffer alone from its cache.
    if (cold_weights_) cache_filler_.poison();
    if (!needs_graph) return device_.time(call);
    const auto replay = [&] { device_.driver.call(cuda::api::graph_launch, graph_.get(), device_.stream()); };
    // This brings the other arguments back into the cache. It also keeps the device busy while the timed work is
    // enqueued, so that it never waits for the host.
    cold_weights_ ? call() : replay();
    return device_.time(replay) / graph_calls_;
  }

  void record_graph(int calls) {
    std::vector memories(calls, memory_);
    if (cold_weights_) give_each_its_weights(memories);
    graph_calls_ = calls;
    graph_ = device_.record([&] {
      for (const Memory& memory : memories) program_->launch(memory, false);
    });
  }

  /// As in a model, each call then finds its inputs in the cache, and its weights only in memory.
  void give_each_its_weights(std::vector<Memory>& memories) {
    std::vector<std::pair<cuda::api::Address*, i64>> weights;
    const std::vector<int> ids = bench_->kernel().arguments();
    for (Memory& memory : memories) {
      if (prepacked_bytes_ > 0) weights.emplace_back(&memory.prepacked, prepacked_bytes_);
      for (size_t at = 0; at < ids.size(); ++at) {
        const Tensor& tensor = bench_->kernel().tensors[ids[at]];
        if (tensor.role == Role::weight) weights.emplace_back(&memory.arguments[at], tensor.bytes());
      }
    }
    i64 total = 0;
    for (const auto& [address, bytes] : weights) total += round_up(bytes, tensor_alignment);
    reserve(spare_weights_, total);
    for (cuda::api::Address next = spare_weights_.address(); const auto& [address, bytes] : weights) {
      device_.driver.call(cuda::api::memcpy_on_device, next, *address, bytes, device_.stream());
      *address = std::exchange(next, next + round_up(bytes, tensor_alignment));
    }
  }

  void for_arguments(bool outputs, const std::function<void(const cuda::DeviceBuffer&, void*)>& visit) {
    const std::vector<int> ids = bench_->kernel().arguments();
    for (size_t at = 0; at < ids.size(); ++at) {
      if ((bench_->kernel().tensors[ids[at]].role == Role::output) == outputs)
        visit(bench_->copies_on(device_)[at], bench_->arguments()[at]);
    }
  }

  void poison_outputs() override {
    for_arguments(true, [](const cuda::DeviceBuffer& copy, void*) { copy.poison(); });
    device_.wait();
  }

  std::optional<std::string> check_outputs() override {
    bool stayed_inside = prepacked_.has_whole_margins() && workspace_.has_whole_margins();
    for_arguments(true, [&](const cuda::DeviceBuffer& copy, void* original) {
      copy.download(original);
      stayed_inside = stayed_inside && copy.has_whole_margins();
    });
    std::optional<std::string> fault = stayed_inside ? bench_->checker().check() : "it wrote outside a buffer";
    // The device has no read-only memory, so a faulty kernel may have spoiled the inputs for those after it.
    if (fault) for_arguments(false, [](const cuda::DeviceBuffer& copy, void* original) { copy.upload(original); });
    return fault;
  }

  const cuda::Device& device_;
  cuda::DeviceBuffer prepacked_;
  cuda::DeviceBuffer workspace_;
  cuda::DeviceBuffer cache_filler_;
  cuda::DeviceBuffer spare_weights_;
  Memory memory_;
  i64 prepacked_bytes_ = 0;
  std::optional<cuda::LoadedProgram> program_;
  std::shared_ptr<void> graph_;
  int graph_calls_ = 1;
};

}  // namespace

std::unique_ptr<LoadedCandidate> make_gpu_candidate(const cuda::Device& device) {
  return std::make_unique<GpuCandidate>(device);
}

}  // namespace hone
