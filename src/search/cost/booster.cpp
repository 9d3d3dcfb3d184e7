#include "search/cost/booster.h"

#include <xgboost/c_api.h>

#include <cmath>
#include <stdexcept>

namespace hone {
namespace {

void check_xgboost(int status) {
  if (status != 0) throw std::runtime_error(std::string("XGBoost: ") + XGBGetLastError());
}

}  // namespace

Matrix::Matrix(std::span<const float> values, size_t columns) {
  DMatrixHandle matrix = nullptr;
  check_xgboost(XGDMatrixCreateFromMat_omp(values.data(), values.size() / columns, columns, NAN, &matrix, 1));
  handle_.reset(matrix, XGDMatrixFree);
}

Booster::Booster(const Matrix& training, const std::map<std::string, std::string>& settings) {
  DMatrixHandle matrix = training.handle();
  BoosterHandle booster = nullptr;
  check_xgboost(XGBoosterCreate(&matrix, 1, &booster));
  handle_.reset(booster, XGBoosterFree);
  std::map<std::string, std::string> all{{"base_score", "0"}, {"nthread", "1"}, {"verbosity", "0"}};
  all.insert(settings.begin(), settings.end());
  for (const auto& [name, value] : all) check_xgboost(XGBoosterSetParam(booster, name.c_str(), value.c_str()));
}

void Booster::add_tree(const Matrix& training, std::vector<float>& gradients, std::vector<float>& hessians) {
  check_xgboost(
      XGBoosterBoostOneIter(handle_.get(), training.handle(), gradients.data(), hessians.data(), gradients.size()));
}

std::span<const float> Booster::outputs(const Matrix& rows) const {
  constexpr const char* raw_margins =
      R"({"type":1,"training":false,"iteration_begin":0,"iteration_end":0,"strict_shape":false})";
  const bst_ulong* shape = nullptr;
  bst_ulong rank = 0;
  const float* values = nullptr;
  check_xgboost(XGBoosterPredictFromDMatrix(handle_.get(), rows.handle(), raw_margins, &shape, &rank, &values));
  return {values, shape[0]};
}

std::string Booster::to_json() const {
  bst_ulong length = 0;
  const char* text = nullptr;
  check_xgboost(XGBoosterSaveModelToBuffer(handle_.get(), R"({"format":"json"})", &length, &text));
  return {text, length};
}

}  // namespace hone
