#include <fmt/format.h>

#include "export/library/linking.h"
#include "support/poison.h"
#include "support/process.h"
#include "trial/worker/guest.h"
#include "trial/worker/guest_helpers.h"
#include "trial/worker/loaded_candidate.h"

namespace hone {
namespace {

constexpr int program_descriptor = 4;

std::vector<std::string> emulator_for(const Processor& processor) {
  const bool is_hexagon = processor.architecture() == Architecture::hexagon;
  return {find_tool({is_hexagon ? "qemu-hexagon" : "qemu-aarch64"}, "qemu-user"),
          fmt::format("/proc/self/fd/{}", program_descriptor)};
}

/// Runs each call in a new qemu. How long that takes means nothing.
class EmulatedCandidate : public LoadedCandidate {
 public:
  EmulatedCandidate(Compiler& compiler, Processor processor)
      : compiler_(compiler), processor_(std::move(processor)) {}

 private:
  void prepare(const Artifact& artifact) override {
    buffers_.clear();
    for (const int id : bench_->kernel().arguments()) {
      const Tensor& tensor = bench_->kernel().tensors[id];
      buffers_.push_back({tensor.bytes(), tensor.role == Role::output});
    }
    if (const SizeValues& anchor = bench_->source.anchor; !anchor.empty())
      buffers_.push_back({static_cast<i64>(std::span(anchor).size_bytes()), false});
    buffers_.insert(buffers_.end(), {{artifact.prepacked_bytes}, {artifact.workspace_bytes}});
    program_ = memory_file(guest_program(compiler_, processor_, artifact.object, buffers_,
                                         bench_->edge() == GuardedBuffer::Edge::end));
  }

  double sample(double /*known_seconds*/) override {
    auto [ours, theirs] = socket_pair();
    TiedProcess emulator(emulator_for(processor_),
                         {{guest_socket, theirs.get()}, {program_descriptor, program_.get()}});
    theirs = Descriptor();
    if (!converse(Channel(std::move(ours)))) throw std::runtime_error("the emulated program " + emulator.end());
    return 1;
  }

  bool converse(Channel guest) {
    const size_t arguments = buffers_.size() - 2;
    const auto place = [&](size_t at) { return static_cast<char*>(bench_->arguments()[at]); };
    for (size_t at = 0; at < buffers_.size(); ++at) {
      const auto bytes = static_cast<size_t>(buffers_[at].bytes);
      const std::string poison(at < arguments ? 0 : bytes, static_cast<char>(poison_byte));
      if (!guest.write_exactly({at < arguments ? place(at) : poison.data(), bytes})) return false;
    }
    for (GuestRequest request; request.helper != GuestRequest::finished;) {
      if (!guest.read_exactly(reinterpret_cast<char*>(&request), sizeof request)) return false;
      const u64 answer = request.helper == GuestRequest::finished
                             ? 0
                             : guest_helpers().at(request.helper).compute(request.x, request.y);
      if (!guest.write_exactly({reinterpret_cast<const char*>(&answer), sizeof answer})) return false;
    }
    for (size_t at = 0; at < arguments; ++at) {
      if (buffers_[at].writable && !guest.read_exactly(place(at), buffers_[at].bytes)) return false;
    }
    return true;
  }

  Compiler& compiler_;
  Processor processor_;
  std::vector<GuestBuffer> buffers_;
  Descriptor program_;
};

}  // namespace

std::unique_ptr<LoadedCandidate> make_emulated_candidate(Compiler& compiler, const Processor& processor) {
  return std::make_unique<EmulatedCandidate>(compiler, processor);
}

}  // namespace hone
