#include "tools/hone/commands.h"

#include <charconv>
#include <random>

#include "kernel/kernel_file.h"
#include "support/errors.h"
#include "support/process.h"

namespace hone::cli {
namespace {

/// The name in NAME=VALUES, and the integers between the separators. Those are empty if it has another form.
std::pair<std::string, std::vector<i64>> parse_definition(const std::string& definition,
                                                          std::string_view separator) {
  // A model's dimension may be named by a formula that contains '=', so the last one counts.
  const size_t equals = definition.rfind('=');
  if (equals == std::string::npos) return {};
  std::vector<i64> values;
  for (std::string_view rest = std::string_view(definition).substr(equals + 1);;
       rest.remove_prefix(separator.size())) {
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), values.emplace_back());
    rest.remove_prefix(end - rest.begin());
    if (error != std::errc() || (!rest.empty() && !rest.starts_with(separator))) return {};
    if (rest.empty()) return {definition.substr(0, equals), values};
  }
}

void define_sizes(const std::vector<std::string>& definitions, Source& source) {
  for (const std::string& definition : definitions) {
    const auto [name, values] = parse_definition(definition, "..");
    if (values.empty() || values.size() > 2)
      throw input_error("-D {}: expected NAME=VALUE, with a 64-bit integer, or NAME=LOW..HIGH", definition);
    source.sizes.erase(name);
    source.ranges.erase(name);
    if (values.size() == 1) source.sizes[name] = values[0];
    if (values.size() == 2) source.ranges[name] = {values[0], values[1]};
  }
}

PluginSpec plugins_of(const Options& options) {
  PluginSpec plugins;
  for (const std::string& path : options.plugins) {
    if (!std::filesystem::is_regular_file(path)) throw input_error("--plugin {}: there is no such file", path);
    plugins.files.push_back(std::filesystem::absolute(path).lexically_normal());
  }
  for (const std::string& param : options.params) {
    const size_t equals = param.find('=');
    if (equals == std::string::npos) throw input_error("--param {}: expected NAME=VALUE", param);
    if (plugins.empty()) throw InputError("--param is for plug-ins, and there is no --plugin; -D replaces a size");
    plugins.params[param.substr(0, equals)] = param.substr(equals + 1);
  }
  plugins.timeout_seconds = options.plugin_timeout.value_or(plugins.timeout_seconds);
  if (!plugins.empty()) plugins.run_as_here();
  return plugins;
}

}  // namespace

Connection& Context::daemon() {
  if (!daemon_) daemon_ = Connection::connect_or_start(state, options.no_start ? "" : sibling_program("honed"));
  return *daemon_;
}

JobSpec Context::spec() const {
  JobSpec spec = options.spec;
  spec.seed = options.seed.value_or(std::random_device()());
  spec.plugins = plugins_of(options);
  for (const std::string& path : options.files) {
    Source source{path, is_model_path(path) ? "" : read_kernel_file(path)};
    define_sizes(options.sizes, source);
    spec.add(std::move(source));
  }
  for (const std::string& definition : options.typical) {
    const auto [name, values] = parse_definition(definition, ",");
    if (values.empty()) throw input_error("--typical {}: expected NAME=A,B,... with integers", definition);
    spec.typical[name] = values;
  }
  if (spec.model) {
    spec.model->plain_arithmetic = options.plain_arithmetic;
    spec.model->quantize_activations = options.quantize_activations;
    spec.model->context = options.context;
    if (!options.inputs.empty()) spec.model->inputs = std::filesystem::absolute(options.inputs);
    if (!options.expect.empty()) spec.model->expect = std::filesystem::absolute(options.expect);
  } else if (!options.inputs.empty() || !options.expect.empty()) {
    throw InputError("--inputs and --expect are for a model; a kernel is checked against its own text");
  } else if (options.context > 0 || options.quantize_activations) {
    throw InputError("--context and --quantize-activations are for a model");
  }
  return spec;
}

void Context::print(const Json& document, const std::string& text) const {
  fmt::print("{}", options.json ? to_text(document) + "\n" : text);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) fmt::print(stderr, "hone: warning: {}\n", warning);
}

ExitStatus run(const Options& options) {
  Commands all = job_commands();
  all.merge(database_commands());
  all.merge(daemon_commands());
  Context context(options);
  all.at(options.command)(context);
  return context.exit_status;
}

}  // namespace hone::cli
