#pragma once

#include <CLI/CLI.hpp>
#include <span>

namespace hone {

/// For `PROGRAM --complete WORD...`, which the shell's completion runs: prints what the last word may be, one to a
/// line. The values of an option come from its type's name, if that is a list such as "a|b|c:NAME".
inline bool print_completions(const CLI::App& program, std::span<char*> arguments) {
  if (arguments.size() < 3 || std::string_view(arguments[1]) != "--complete") return false;
  const CLI::App* command = &program;
  const CLI::Option* awaiting = nullptr;
  for (const std::string word : arguments.subspan(2, arguments.size() - 3)) {
    const auto named = command->get_subcommands([&](const CLI::App* each) { return each->get_name() == word; });
    if (!awaiting && !named.empty()) command = named[0];
    awaiting = !awaiting && word.starts_with('-') ? command->get_option_no_throw(word) : nullptr;
    if (awaiting && awaiting->get_items_expected_max() == 0) awaiting = nullptr;
  }
  const std::string_view typed = arguments.back();
  const auto offer = [&](const std::string& word) {
    if (!word.empty() && word.starts_with(typed)) std::puts(word.c_str());
  };
  if (awaiting) {
    std::istringstream values(awaiting->get_type_name());
    for (std::string value; values.str().find('|') != std::string::npos && std::getline(values, value, '|');)
      offer(value.substr(0, value.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ")));
  } else if (typed.starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) offer("--" + name);
    }
  } else {
    for (const CLI::App* each : command->get_subcommands([](const CLI::App*) { return true; }))
      offer(each->get_name());
  }
  return true;
}

}  // namespace hone
