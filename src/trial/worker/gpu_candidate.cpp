#include <algorithm>
#include <cmath>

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
    cuda::LoadedProgram::Memory memory{{}, prepacked_.address(), workspace_.address(), bench_->source.anchor};
    for (const cuda::DeviceBuffer& copy : bench_->copies_on(device_)) memory.arguments.push_back(copy.address());
    program_.emplace(device_, decode<cuda::Program>(artifact.object), memory);
    program_->launch(true);
    device_.wait();
  }

  double sample(double known_seconds) override {
    // A GPU cannot drop one buffer alone from its cache.
    if (cold_weights_) cache_filler_.poison();
    if (known_seconds > needs_graph_seconds) return device_.time([&] { program_->launch(false); });
    if (!graph_) {
      graph_calls_ = static_cast<int>(std::min(std::ceil(graph_seconds / known_seconds), most_graph_calls));
      graph_ = device_.record([&] {
        for (int call = 0; call < graph_calls_; ++call) program_->launch(false);
      });
    }
    const auto replay = [&] { device_.driver.call(cuda::api::graph_launch, graph_.get(), device_.stream()); };
    // The device is then still busy while the timed one is enqueued, and never waits for the host.
    replay();
    return device_.time(replay) / graph_calls_;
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
  std::optional<cuda::LoadedProgram> program_;
  std::shared_ptr<void> graph_;
  int graph_calls_ = 1;
};

}  // namespace

std::unique_ptr<LoadedCandidate> make_gpu_candidate(const cuda::Device& device) {
  return std::make_unique<GpuCandidate>(device);
}

}  // namespace hone
