#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <span>

#include "hone/error.h"
#include "support/json.h"
#include "tools/hone/commands.h"

int main(int argc, char** argv) try {
  const auto options = hone::cli::parse_options(argc, argv);
  if (!options) return hone::cli::done;
  spdlog::set_default_logger(spdlog::stderr_logger_st("hone"));
  spdlog::set_pattern("%v");
  spdlog::set_level(options->quiet ? spdlog::level::warn
                                   : (options->verbose ? spdlog::level::debug : spdlog::level::info));
  return hone::cli::run(*options);
} catch (const std::exception& error) {
  const std::string message = error.what();
  // An error in a kernel starts with its place, which editors look for at the start of the line.
  fmt::print(stderr, "{}{}\n", message.ends_with('^') ? "" : "hone: ", message);
  if (std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0)
    fmt::print("{}\n", hone::to_text(hone::Json{{"error", message}}));
  return dynamic_cast<const hone::InputError*>(&error) ? hone::cli::bad_input : hone::cli::failed;
}
