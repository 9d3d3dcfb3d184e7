#pragma once

#include <filesystem>
#include <optional>

#include "target/target.h"

namespace hone {

/// What a file in a `targets` folder says of a processor. `config/targets/raspberry-pi-5.toml` explains each field.
struct Description {
  std::string about;
  std::string cpu;  ///< LLVM's name.
  std::optional<std::vector<std::string>> extensions;
  Hardware hardware;  ///< The machine that estimates are for.
};

/// By target, such as `aarch64:graviton2`. A file in a later folder replaces one of its name. Throws InputError.
std::map<std::string, Description> read_descriptions(const std::vector<std::filesystem::path>& folders);

/// For a target that names a processor: its file, or else a typical machine around LLVM's CPU of that name.
Description describe_target(const std::string& target, const std::vector<std::filesystem::path>& folders);

}  // namespace hone
