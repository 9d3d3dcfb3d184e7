#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace hone {

/// XGBoost's rows of features.
class Matrix {
 public:
  Matrix(std::span<const float> values, size_t columns);
  void* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<void> handle_;
};

/// XGBoost's trees, for an objective that the caller works out. It uses one thread.
class Booster {
 public:
  Booster(const Matrix& training, const std::map<std::string, std::string>& settings);

  /// Each vector has an entry for each row.
  void add_tree(const Matrix& training, std::vector<float>& gradients, std::vector<float>& hessians);
  /// For each row, the sum of its leaves. It is valid until the next call.
  std::span<const float> outputs(const Matrix& rows) const;
  /// In XGBoost's format.
  std::string to_json() const;

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace hone
