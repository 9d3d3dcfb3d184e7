#pragma once

#include "service/cluster/join_file.h"

namespace hone {

/// A cluster's certificate authority, and its list of invited workers, in a folder. Failures throw InputError.
class Authority {
 public:
  /// False if the folder has one already, which is then kept.
  static bool create(const std::filesystem::path& folder);
  explicit Authority(std::filesystem::path folder);

  /// A new one each time. It lives only in memory.
  Identity coordinator() const;
  /// Writes a join file, and gives the worker's name, which it makes up if `name` is empty.
  std::string invite(std::string name, const Address& address, const std::filesystem::path& join_file) const;
  void revoke(const std::string& name) const;
  /// Whether a certificate of this authority's is still that of an invited worker.
  bool admits(const std::string& certificate) const;

 private:
  std::filesystem::path entry_for(const std::string& name) const;
  Identity issue(const std::string& name, const char* purpose) const;

  std::filesystem::path folder_;
  std::string pem_;
};

}  // namespace hone
