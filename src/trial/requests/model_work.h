#pragma once

#include <filesystem>

#include "kernel/model_spec.h"
#include "trial/requests/children.h"
#include "trial/requests/wire.h"

/// What a `hone-model` process is asked, and what it answers.
namespace hone {

struct ModelRequest {
  enum class Purpose : std::uint8_t {
    describe,  ///< Split it into kernels.
    check,     ///< Run it tuned and untuned, compare the outputs, and time it.
    library,
  };
  Purpose purpose = Purpose::describe;
  ModelSpec model;
  Target target;
  std::map<std::string, Trace> schedules;  ///< By the kernel's key. A kernel with none gets the safe one.
  int gpu = -1;                            ///< For the check, as in a run's request.
  double timing_seconds = 0;
  LibraryOrder library = {};             ///< For that purpose, in place of `target` and `schedules`,
  std::string folder = {};               ///< and where it goes.
  std::vector<SizeValues> anchors = {};  ///< With run-time sizes, where it is checked. It is timed at the last.
};

struct ModelReply {
  std::string error;
  bool input_at_fault = false;
  std::vector<Source> kernels;
  std::vector<i64> call_counts;  ///< How often each kernel runs.
  i64 weight_bytes = 0;
  std::string arguments;  ///< As JSON,
  std::string sizes;      ///< and so are its run-time sizes.
  SizeValues timed_sizes;
  std::vector<std::string> files;
  double seconds = 0;
  double untuned_seconds = 0;
  double difference = 0;
  std::string mismatch;  ///< Why it fails its check, if it does.
  bool disturbed = false;
  std::string digest;
  std::vector<std::vector<std::string>> nodes;  ///< For each kernel, the ONNX nodes that it computes.
  std::string warning;
};

/// Each request has a process of its own, so that no weights stay in memory, and a hostile file costs only that.
/// Throws InputError, or std::runtime_error if the model is not at fault.
ModelReply ask_model_process(const std::filesystem::path& programs, const ModelRequest& request,
                             const Abandon& abandon);

}  // namespace hone

HONE_WIRE(hone::ModelSpec, x.path, x.sizes, x.weight_bytes, x.plain_arithmetic, x.inputs, x.expect, x.digest,
          x.ranges, x.context, x.quantize_activations);
HONE_WIRE(hone::ModelRequest, x.purpose, x.model, x.target, x.schedules, x.gpu, x.timing_seconds, x.library,
          x.folder, x.anchors);
HONE_WIRE(hone::ModelReply, x.error, x.input_at_fault, x.kernels, x.call_counts, x.weight_bytes, x.arguments,
          x.files, x.seconds, x.untuned_seconds, x.difference, x.mismatch, x.disturbed, x.digest, x.nodes, x.sizes,
          x.timed_sizes, x.warning);
