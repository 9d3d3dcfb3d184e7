#include "schedule/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "hone/error.h"

namespace hone {
namespace {

struct Signature {
  std::string_view name;
  std::vector<std::string_view> parameters;
  bool last_is_list = false;
};

// These names are stored in records: add to them, and never change one.
const std::vector<Signature>& signatures() {
  static const std::vector<Signature> table{
      {"inline", {}},
      {"fuse_epilogue", {"producer"}},
      {"factor_reduction", {"axis", "parts"}},
      {"stage_padding", {"source"}},
      {"compute_at", {"host", "depth"}},
      {"split_axis", {"axis", "factor"}},
      {"fuse_axes", {"outer", "inner"}},
      {"tile", {"axis", "sizes"}, true},
      {"reorder", {"axes"}, true},
      {"vectorize", {"axis", "lanes"}},
      {"border", {"mode"}},
      {"parallel", {"loops", "jobs"}},
      {"pack", {"operand", "depth"}},
      {"cache_write", {}},
      {"fuse_rows", {"rank"}},
      {"bind", {"threads", "team", "vector", "unroll"}},
      {"product", {"warps_m", "warps_n", "items_m", "items_n", "depth", "lanes_m"}},
      {"mma", {"warps_m", "warps_n", "items_m", "items_n", "depth"}},
      {"share", {"factor", "along_k", "vector", "async"}},
      {"pipeline", {"stages", "group", "resident"}},
      {"dot", {"axis", "left", "right"}},
      {"prefetch", {"operand"}},
  };
  return table;
}

constexpr std::array<std::string_view, 21> decision_names{
    "inline", "factor_reduction", "padding",    "location", "reshape",  "vector_axis", "register_tile",
    "unroll", "cache_tile",       "order",      "border",   "parallel", "pack",        "cache_write",
    "form",   "threads",          "block_tile", "vector",   "pipeline", "custom",      "dot"};

class LineReader {
 public:
  explicit LineReader(const std::string& line) : line_(line), words_(line.substr(0, line.find('#'))) {}

  std::string word() {
    std::string next;
    words_ >> next;
    return next;
  }

  std::vector<i64> list(std::string_view name) {
    const std::string field = word();
    if (!field.starts_with(fmt::format("{}=", name))) fail(fmt::format("expected '{}='", name));
    std::vector<i64> values;
    const char* end = field.data() + field.size();
    for (const char* at = field.data() + name.size(); at != end;) {
      const auto [next, error] = std::from_chars(at + 1, end, values.emplace_back());
      if (error != std::errc() || (next != end && *next != ',')) fail(fmt::format("'{}' needs integers", name));
      at = next;
    }
    return values;
  }

  i64 number(std::string_view name) {
    const std::vector<i64> values = list(name);
    if (values.size() != 1) fail(fmt::format("'{}' takes one integer", name));
    return values[0];
  }

  int id(std::string_view name) {
    const i64 value = number(name);
    if (value < 0 || value > INT32_MAX) fail(fmt::format("'{}' is out of range", name));
    return static_cast<int>(value);
  }

  [[noreturn]] void fail(const std::string& message) const {
    throw InputError(fmt::format("{} in the trace's line '{:.80}'", message, line_));
  }

 private:
  std::string line_;
  std::istringstream words_;
};

Decision read_decision(LineReader& reader) {
  const auto* name = std::ranges::find(decision_names, reader.word());
  if (name == decision_names.end()) reader.fail("unknown decision");
  const auto kind = static_cast<Decision::Kind>(name - decision_names.begin());
  return {{kind, reader.id("tensor"), reader.id("slot")}, reader.number("value"), {}};
}

Step read_step(LineReader& reader, const std::string& name) {
  const auto signature = std::ranges::find(signatures(), name, &Signature::name);
  if (signature == signatures().end()) reader.fail("unknown primitive");
  Step step{static_cast<Step::Kind>(signature - signatures().begin()), reader.id("tensor"), {}};
  for (const std::string_view parameter : signature->parameters) {
    if (signature->last_is_list && parameter == signature->parameters.back()) {
      std::ranges::copy(reader.list(parameter), std::back_inserter(step.args));
    } else {
      step.args.push_back(reader.number(parameter));
    }
  }
  return step;
}

}  // namespace

std::string_view name_of(Step::Kind kind) { return signatures()[static_cast<size_t>(kind)].name; }
std::string_view name_of(Decision::Kind kind) { return decision_names[static_cast<size_t>(kind)]; }

bool has_valid_arity(const Step& step) {
  const Signature& signature = signatures()[static_cast<size_t>(step.kind)];
  const size_t wanted = signature.parameters.size();
  return signature.last_is_list ? step.args.size() >= wanted : step.args.size() == wanted;
}

std::string to_text(const Trace& trace, const std::vector<std::string>& tensor_names) {
  std::string text;
  const auto end_line = [&](int tensor) {
    text += tensor < count_of(tensor_names) ? fmt::format("  # {}\n", tensor_names[tensor]) : "\n";
  };
  for (const auto& [key, value, options] : trace.decisions) {
    text += fmt::format("sample {} tensor={} slot={} value={}", name_of(key.kind), key.tensor, key.slot, value);
    end_line(key.tensor);
  }
  for (const Step& step : trace.steps) {
    const Signature& signature = signatures()[static_cast<size_t>(step.kind)];
    text += fmt::format("{} tensor={}", signature.name, step.tensor);
    for (size_t i = 0; i < step.args.size(); ++i) {
      text += i < signature.parameters.size() ? fmt::format(" {}=", signature.parameters[i]) : ",";
      text += std::to_string(step.args[i]);
    }
    end_line(step.tensor);
  }
  return text;
}

Trace parse_trace(std::string_view text) {
  Trace trace;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    LineReader reader(line);
    const std::string name = reader.word();
    if (name == "sample") {
      trace.decisions.push_back(read_decision(reader));
    } else if (!name.empty()) {
      trace.steps.push_back(read_step(reader, name));
    }
    if (!reader.word().empty()) reader.fail("too many fields");
  }
  return trace;
}

}  // namespace hone
