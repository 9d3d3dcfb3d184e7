#include "service/plugin/task_services.h"

#include "backend/c/c_source.h"
#include "service/plugin/documents.h"
#include "support/errors.h"

namespace hone {
namespace {

constexpr int most_samples = 10'000;
constexpr int draws_per_sample = 50;

int setting(const Json& request, const char* name, int most) {
  const Json& value = request.at(name);
  if (!value.is_number_integer() || value < 1 || value > most) throw input_error("{} is 1 to {}", name, most);
  return value;
}

}  // namespace

Candidate TaskServices::replayed(const Json& trace) const {
  Candidate candidate{read_trace(trace)};
  if (const Rejection verdict = replay(task_.kernel, candidate.trace, candidate.tree); verdict != Rejection::none)
    throw input_error("the trace is refused: {}", name_of(verdict));
  return candidate;
}

Json TaskServices::sample(const Json& request) {
  const int count = setting(request, "count", most_samples);
  const Decisions earlier = read_trace(request.at("following")).decisions;
  Rng rng(request.at("seed"));
  Json traces = Json::array();
  for (int draws = 0; count_of(traces) < count && draws < draws_per_sample * count; ++draws) {
    if (const std::optional<Candidate> drawn = space_.sample(rng, earlier))
      traces.push_back(document_of(drawn->trace));
  }
  return traces;
}

Json TaskServices::mutate(const Json& request) {
  Rng rng(request.at("seed"));
  const std::string name = request.at("mutator");
  const std::unique_ptr<Mutator> named = name.empty() ? nullptr : make_mutator(name);
  if (named) named->initialize(task_);
  Json children = Json::array();
  for (const Json& document : request.at("traces")) {
    // Running the rules again restores the options of its decisions.
    const std::optional<Candidate> parent = space_.sample(rng, read_trace(document).decisions);
    std::optional<Decisions> changed;
    if (parent) changed = named ? named->apply(parent->trace, rng) : mutators_.apply(parent->trace, rng);
    const std::optional<Candidate> child = changed ? space_.sample(rng, *changed) : std::nullopt;
    children.push_back(child ? document_of(child->trace) : Json());
  }
  return children;
}

Link::Message TaskServices::features(const Json& request) const {
  const PerStoreOptions options{setting(request, "buffers_per_store", 64),
                                setting(request, "intensity_samples", 1000),
                                setting(request, "cache_line_bytes", 1 << 16), request.at("workload_features")};
  Link::Message reply{Json::array(), {""}};
  for (const Json& trace : request.at("traces")) {
    const LoopTree tree = replayed(trace).tree;
    append_features(extract_features(tree, estimate(tree, task_.target), task_.target, options), reply.body,
                    reply.blobs);
  }
  return reply;
}

Link::Message TaskServices::source(const Json& request) {
  using Output = BuildRequest::Output;
  const Candidate candidate = replayed(request.at("trace"));
  const std::string form = request.at("form");
  const bool on_gpu = task_.target.is_gpu();
  if (form == "trace") return {{}, {to_text(candidate.trace)}};
  if (form == "loops") return {{}, {to_text(candidate.tree)}};
  if (form == "c" && !on_gpu) return {{}, {c_source(candidate.tree)}};
  const std::map<std::string, Output> products{
      {"object", Output::candidate},
      {"asm", Output::assembly},
      {on_gpu ? "cuda" : "llvm", on_gpu ? Output::cuda_source : Output::llvm_ir}};
  if (!products.contains(form))
    throw input_error("there is no form '{:.40}'; use trace, loops, {} or asm", form, on_gpu ? "cuda" : "c, llvm");
  BuildRequest order{0, products.at(form), plugins_.plan().spec.sources[number_], candidate.trace, task_.target};
  order.target.uses_openmp = true;
  const BuildResult built = plugins_.build(order);
  if (built.outcome != Outcome::ok) throw std::runtime_error(built.message);
  return {{}, {built.files.empty() ? built.artifact.object : built.files.begin()->second}};
}

Link::Message TaskServices::answer(const std::string& name, Link::Message& arguments) {
  const Json& request = arguments.body;
  if (name == "sample") return {sample(request)};
  if (name == "mutate") return {mutate(request)};
  if (name == "features") return features(request);
  if (name == "source") return source(request);
  if (name == "inputs" && inputs) return {{}, inputs(request.at("real_values"))};
  if (name == "loops")
    return {mapped(request.at("traces"), [&](const Json& trace) { return loops_of(replayed(trace).tree); })};
  if (name == "predict" && predict)
    return {predict(mapped(request.at("traces"), std::bind_front(&TaskServices::replayed, this)))};
  throw input_error("'{:.40}' is not available to this kind of plug-in", name);
}

}  // namespace hone
