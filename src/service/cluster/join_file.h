#pragma once

#include <filesystem>

#include "service/cluster/address.h"

namespace hone {

/// What a node proves itself with, and whom it trusts, each as PEM text.
struct Identity {
  std::string authority;
  std::string certificate;
  std::string key;
};

/// All that a worker needs to join.
struct JoinFile {
  Address address;
  std::string name;
  Identity identity;
};

/// Both throw InputError. The file is for its owner alone.
void write_join_file(const std::filesystem::path& path, const JoinFile& file);
JoinFile read_join_file(const std::filesystem::path& path);

}  // namespace hone
