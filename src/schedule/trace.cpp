#include "schedule/trace.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <charconv>
#include <sstream>

#include "hone/error.h"
#include "support/ranges.h"

namespace hone {
namespace {

/// The table of steps. Records store these names, so none may ever change.
StepInfo describe(Step::Kind kind) {
  using enum Step::Kind;
  switch (kind) {
    case inline_stage: return {.name = "inline", .parameters = {}, .changes_graph = true};
    case fuse_epilogue: return {.name = "fuse_epilogue", .parameters = {"producer"}, .changes_graph = true};
    case factor_reduction:
      return {.name = "factor_reduction", .parameters = {"axis", "parts"}, .changes_graph = true};
    case stage_padding: return {.name = "stage_padding", .parameters = {"source"}, .changes_graph = true};
    case compute_at: return {"compute_at", {"host", "depth"}};
    case split_axis: return {"split_axis", {"axis", "factor"}};
    case fuse_axes: return {"fuse_axes", {"outer", "inner"}};
    case skip_zeros: return {"skip_zeros", {"axis"}};
    case tile: return {.name = "tile", .parameters = {"axis", "sizes"}, .last_is_list = true};
    case reorder: return {.name = "reorder", .parameters = {"axes"}, .last_is_list = true};
    case vectorize: return {"vectorize", {"axis", "lanes"}};
    case border: return {"border", {"mode"}};
    case parallel: return {"parallel", {"loops", "jobs"}};
    case pack: return {"pack", {"operand", "depth"}};
    case cache_write: return {"cache_write", {}};
    case fuse_rows: return {"fuse_rows", {"rank"}};
    case bind: return {"bind", {"threads", "team", "vector", "unroll"}};
    case gemm: return {"product", {"warps_m", "warps_n", "items_m", "items_n", "depth", "lanes_m"}};
    case mma: return {"mma", {"warps_m", "warps_n", "items_m", "items_n", "depth"}};
    case share: return {"share", {"factor", "along_k", "vector", "async"}};
    case attend: return {"attend", {"mma", "copy", "warps", "items", "keys", "stages", "resident"}};
    case repack: return {.name = "repack", .parameters = {"factor"}, .changes_graph = true};
    case swizzle: return {"swizzle", {"factor"}};
    case gather_results: return {"gather_results", {}};
    case pipeline: return {"pipeline", {"stages", "group", "resident"}};
    case dot: return {.name = "dot", .parameters = {"axis", "left", "right"}, .changes_graph = true};
    case block_dot: return {.name = "block_dot", .parameters = {"left", "right"}, .changes_graph = true};
    case prefetch: return {"prefetch", {"operand"}};
    case skip_masked: return {.name = "skip_masked", .parameters = {}, .changes_graph = true};
    case rescale: return {.name = "rescale", .parameters = {"block"}, .changes_graph = true};
  }
  return {};
}

constexpr i64 type_numbers = 16;

/// What a field's number encodes. Anything but a plain quantity is printed by name.
enum class Meaning : std::uint8_t { quantity, type, border, pack_depth, dot_choice };

Meaning meaning_of(Step::Kind kind, std::string_view parameter) {
  if ((kind == Step::Kind::dot || kind == Step::Kind::block_dot) && parameter != "axis") return Meaning::type;
  if (kind == Step::Kind::pack && parameter == "depth") return Meaning::pack_depth;
  return kind == Step::Kind::border ? Meaning::border : Meaning::quantity;
}

Meaning meaning_of(Decision::Kind kind) {
  if (kind == Decision::Kind::pack) return Meaning::pack_depth;
  if (kind == Decision::Kind::dot) return Meaning::dot_choice;
  return kind == Decision::Kind::border ? Meaning::border : Meaning::quantity;
}

template <class Enum>
std::string name_or_number(i64 number) {
  const std::optional<Enum> value = value_numbered<Enum>(number);
  return value ? std::string(name_of(*value)) : std::to_string(number);
}

std::string value_text(Meaning meaning, i64 number) {
  switch (meaning) {
    case Meaning::quantity: break;
    case Meaning::type: return name_or_number<Type>(number);
    case Meaning::border: return name_or_number<Border>(number);
    case Meaning::pack_depth: return number == hoisted_depth ? "hoisted" : std::to_string(number);
    case Meaning::dot_choice: {
      if (number == 0) return "none";
      const DotChoice choice = DotChoice::numbered(number);
      const auto [left, right] = choice.types;
      if (number < 0 || choice.number() != number || name_of(left).empty() || name_of(right).empty()) break;
      return fmt::format("{}:{}:{}", choice.axis, name_of(left), name_of(right));
    }
  }
  return std::to_string(number);
}

/// Accepts an integer or a name. A name is found by printing each candidate value until one matches.
std::optional<i64> parse_value(Meaning meaning, std::string_view text) {
  i64 number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size()) return number;
  // The text of a dot's choice starts with its axis.
  const i64 first = number > 0 && number <= INT32_MAX ? DotChoice{static_cast<int>(number)}.number() : -1;
  for (i64 candidate = first; candidate <= first + type_numbers * type_numbers; ++candidate) {
    if (value_text(meaning, candidate) == text) return candidate;
  }
  return std::nullopt;
}

class LineReader {
 public:
  explicit LineReader(const std::string& line) : line_(line), words_(line.substr(0, line.find('#'))) {}

  std::string word() {
    std::string next;
    words_ >> next;
    return next;
  }

  std::vector<i64> list(std::string_view name, Meaning meaning = Meaning::quantity) {
    const std::string field = word();
    if (!field.starts_with(fmt::format("{}=", name))) fail(fmt::format("expected '{}='", name));
    std::vector<i64> values;
    for (size_t at = name.size(); at != std::string::npos;) {
      const size_t next = field.find(',', at + 1);
      const std::optional<i64> value = parse_value(meaning, std::string_view(field).substr(at + 1, next - at - 1));
      if (!value)
        fail(fmt::format("'{}' needs {}", name,
                         meaning == Meaning::quantity ? "integers" : "a known name or an integer"));
      values.push_back(*value);
      at = next;
    }
    return values;
  }

  i64 number(std::string_view name, Meaning meaning = Meaning::quantity) {
    const std::vector<i64> values = list(name, meaning);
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
  const std::optional<Decision::Kind> kind = value_named<Decision::Kind>(reader.word());
  if (!kind) reader.fail("unknown decision");
  return {{*kind, reader.id("tensor"), reader.id("slot")}, reader.number("value", meaning_of(*kind)), {}};
}

Step read_step(LineReader& reader, const std::string& name) {
  const std::optional<Step::Kind> kind = value_named<Step::Kind>(name);
  if (!kind) reader.fail("unknown primitive");
  const StepInfo& signature = info_of(*kind);
  Step step{*kind, reader.id("tensor"), {}};
  for (const std::string_view parameter : signature.parameters) {
    if (signature.last_is_list && parameter == signature.parameters.back()) {
      std::ranges::copy(reader.list(parameter), std::back_inserter(step.args));
    } else {
      step.args.push_back(reader.number(parameter, meaning_of(*kind, parameter)));
    }
  }
  return step;
}

}  // namespace

i64 DotChoice::number() const {
  return (axis * type_numbers + static_cast<i64>(types[0])) * type_numbers + static_cast<i64>(types[1]);
}

DotChoice DotChoice::numbered(i64 number) {
  return {static_cast<int>(number / type_numbers / type_numbers),
          {static_cast<Type>(number / type_numbers % type_numbers), static_cast<Type>(number % type_numbers)}};
}

const StepInfo& info_of(Step::Kind kind) {
  static const std::vector<StepInfo> table =
      mapped(numbers_below(UINT8_MAX + 1), [](int number) { return describe(static_cast<Step::Kind>(number)); });
  return table[static_cast<size_t>(kind)];
}

std::string_view name_of(Decision::Kind kind) {
  using enum Decision::Kind;
  switch (kind) {
    case inline_stage: return "inline";
    case factor_reduction: return "factor_reduction";
    case padding: return "padding";
    case location: return "location";
    case reshape: return "reshape";
    case vector_axis: return "vector_axis";
    case register_tile: return "register_tile";
    case unroll: return "unroll";
    case cache_tile: return "cache_tile";
    case order: return "order";
    case border: return "border";
    case parallel: return "parallel";
    case pack: return "pack";
    case cache_write: return "cache_write";
    case form: return "form";
    case threads: return "threads";
    case block_tile: return "block_tile";
    case vector: return "vector";
    case pipeline: return "pipeline";
    case custom: return "custom";
    case dot: return "dot";
    case skip_masked: return "skip_masked";
    case rescale: return "rescale";
  }
  return "";
}

bool has_valid_arity(const Step& step) {
  const StepInfo& signature = info_of(step.kind);
  const size_t wanted = signature.parameters.size();
  return signature.last_is_list ? step.args.size() >= wanted : step.args.size() == wanted;
}

std::string to_text(const Trace& trace, const std::vector<std::string>& tensor_names) {
  std::string text;
  const auto end_line = [&](int tensor) {
    text += tensor < count_of(tensor_names) ? fmt::format("  # {}\n", tensor_names[tensor]) : "\n";
  };
  for (const auto& [key, value, options] : trace.decisions) {
    text += fmt::format("sample {} tensor={} slot={} value={}", name_of(key.kind), key.tensor, key.slot,
                        value_text(meaning_of(key.kind), value));
    end_line(key.tensor);
  }
  for (const Step& step : trace.steps) {
    const StepInfo& signature = info_of(step.kind);
    text += fmt::format("{} tensor={}", signature.name, step.tensor);
    for (size_t i = 0; i < step.args.size(); ++i) {
      const bool is_named = i < signature.parameters.size();
      text += is_named ? fmt::format(" {}=", signature.parameters[i]) : ",";
      text +=
          value_text(is_named ? meaning_of(step.kind, signature.parameters[i]) : Meaning::quantity, step.args[i]);
    }
    end_line(step.tensor);
  }
  for (const Trace& regime : trace.regimes)
    text += fmt::format("regime from={} anchor={}\n{}", regime.least_work, fmt::join(regime.anchor, ","),
                        to_text(regime, tensor_names));
  return text;
}

Trace parse_trace(std::string_view text) {
  Trace trace;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    LineReader reader(line);
    const std::string name = reader.word();
    Trace& current = trace.regimes.empty() ? trace : trace.regimes.back();
    if (name == "regime") {
      trace.regimes.push_back({.least_work = reader.number("from"), .anchor = reader.list("anchor")});
    } else if (name == "sample") {
      current.decisions.push_back(read_decision(reader));
    } else if (!name.empty()) {
      current.steps.push_back(read_step(reader, name));
    }
    if (!reader.word().empty()) reader.fail("too many fields");
  }
  return trace;
}

}  // namespace hone
