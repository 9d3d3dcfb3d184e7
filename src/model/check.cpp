#include "model/check.h"

#include <fmt/ranges.h>

#include <cmath>

#include "kernel/check/inputs.h"
#include "kernel/check/number.h"
#include "model/npz.h"
#include "model/onnx/file.h"
#include "support/rng.h"

namespace hone::model {
namespace {

constexpr double tolerance_of_floats = 1e-3;
constexpr double tolerance_of_halves = 4e-2;
/// Several near ties at an ArgMax or the like may affect one element, and no nudged run need flip the same ones.
constexpr double excuse_margin = 2;

std::vector<Tensor> ports_of(const Kernel& ports, Role role) {
  return filtered(ports.tensors, [&](const Tensor& port) { return port.role == role; });
}

double element_of(const Tensor& port, const std::string& bytes, i64 at) {
  const Number number = read_number(port.type, bytes.data(), at);
  return is_float(port.type) ? number.real : static_cast<double>(number.integer);
}

/// Infinite where one is not finite and the other is not the same.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

/// Integers are 0 or 1, which suits tokens, masks and flags alike.
Tensors random_inputs(const std::vector<Tensor>& ports) {
  Tensors tensors;
  Rng rng(1);
  for (const Tensor& port : ports) {
    std::string& bytes = tensors.emplace_back(port.bytes(), '\0');
    if (is_float(port.type)) fill(port, bytes.data(), Pattern::reals, tensors.size());
    for (i64 at = 0; at < port.elements() && !is_float(port.type); ++at)
      write_number(port.type, 0, at == 0 || rng.chance(0.7) ? 1 : 0, bytes.data() + at * bytes_of(port.type));
  }
  return tensors;
}

/// The lowest tokens mark the start of a text. In the middle of one, the least change can turn a real model's
/// logits upside down, and then no wrong result would show.
void draw_tokens(const Tensor& port, i64 vocabulary, std::string& bytes) {
  Rng rng(1);
  for (i64 at = 0; at < port.elements(); ++at)
    write_number(port.type, 0, rng.between(0, vocabulary - 1), bytes.data() + at * bytes_of(port.type));
}

std::string names_of(const std::vector<Tensor>& ports) {
  const auto names = mapped(ports, [](const Tensor& port) { return printable(port.name); });
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

CheckData::CheckData(const ModelSpec& model, const Kernel& ports) {
  const std::vector<Tensor> wanted = ports_of(ports, Role::input);
  if (model.inputs.empty()) {
    require(model.expect.empty() || wanted.empty(), "--expect needs the --inputs that its outputs are for");
    inputs = random_inputs(wanted);
    if (model.context > 0) draw_tokens(wanted[0], ports_of(ports, Role::output).back().elements(), inputs[0]);
  } else {
    for (std::optional<std::string>& array : read_npz(model.inputs, wanted)) {
      if (!array)
        throw InputError(fmt::format("{}: it has no array for '{}'; the model's inputs are: {}", model.inputs,
                                     printable(wanted[inputs.size()].name), names_of(wanted)));
      inputs.push_back(std::move(*array));
    }
  }
  if (model.expect.empty()) return;
  const std::vector<Tensor> outputs = ports_of(ports, Role::output);
  expected = read_npz(model.expect, outputs);
  require(std::ranges::any_of(expected, [](const auto& array) { return array.has_value(); }),
          "{}: it has no array for any of the model's outputs, which are: {}", model.expect, names_of(outputs));
}

OutputJudge::OutputJudge(const Kernel& ports, Tensors outputs, bool has_halves)
    : ports_(ports_of(ports, Role::output)),
      outputs_(std::move(outputs)),
      tolerance_(has_halves ? tolerance_of_halves : tolerance_of_floats),
      excused_(ports_.size()) {}

void OutputJudge::allow_for(const Tensors& untuned, const Tensors& nudged, bool quantizes) {
  for (size_t id = 0; id < ports_.size(); ++id) {
    const Tensor& port = ports_[id];
    excused_[id].resize(port.elements());
    for (i64 at = 0; at < port.elements(); ++at) {
      const double moved = distance(element_of(port, untuned[id], at), element_of(port, nudged[id], at));
      excused_[id][at] = std::max(
          excused_[id][at], static_cast<float>((is_float(port.type) && !quantizes ? excuse_margin : 1) * moved));
    }
    if (quantizes && port.elements() > 0) std::ranges::fill(excused_[id], std::ranges::max(excused_[id]));
  }
}

OutputJudge::Verdict OutputJudge::compare(const std::vector<std::optional<std::string>>& expected,
                                          std::string_view source, bool is_binding) const {
  Verdict verdict;
  for (size_t id = 0; id < expected.size(); ++id) {
    const Tensor& port = ports_[id];
    const std::optional<std::string>& right = expected[id];
    if (!right) continue;
    double scale = 0;
    for (i64 at = 0; at < port.elements(); ++at) {
      if (const double size = std::abs(element_of(port, *right, at)); std::isfinite(size))
        scale = std::max(scale, size);
    }
    if (scale == 0) scale = 1;
    i64 misses = 0;
    std::string example;
    for (i64 at = 0; at < port.elements(); ++at) {
      const double got = element_of(port, outputs_[id], at);
      const double wanted = element_of(port, *right, at);
      const double gap = distance(got, wanted);
      const double excused = excused_[id].empty() ? 0 : excused_[id][at];
      if (gap <= excused || (!is_binding && !std::isfinite(wanted))) continue;
      if (std::isfinite(gap)) verdict.difference = std::max(verdict.difference, (gap - excused) / scale);
      if (gap - excused > (is_float(port.type) ? tolerance_ * scale : 0) && misses++ == 0)
        example = fmt::format("element {} is {:.7g}, not {:.7g}", at, got, wanted);
    }
    if (misses > 0 && verdict.mismatch.empty())
      verdict.mismatch = fmt::format("the tuned model's output '{}' differs from {} in {} of {} elements: {}",
                                     printable(port.name), source, misses, port.elements(), example);
  }
  return verdict;
}

Tensors draw_nudges(const Kernel& ports, size_t skipped, double tolerance, int draw) {
  Tensors nudges;
  Rng rng(draw / 2);
  const double size = draw % 2 == 0 ? tolerance : -tolerance;
  for (const Tensor& port : part_of(ports_of(ports, Role::input), static_cast<int>(skipped))) {
    std::string& bytes = nudges.emplace_back(port.bytes(), '\0');
    for (i64 at = 0; at < port.elements(); ++at)
      write_number(port.type, size * (2 * rng.unit() - 1), 0, bytes.data() + at * bytes_of(port.type));
  }
  return nudges;
}

}  // namespace hone::model
