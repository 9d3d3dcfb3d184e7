#include "kernel/ir/shared_products.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace hone {
namespace {

bool is_float_product(const Node& node) { return node.op == Op::mul && is_float(node.type); }

/// The products of a kernel, by what they compute. Indices do not count, since two statements may reach the same
/// element through different ones.
class ProductCensus {
 public:
  explicit ProductCensus(const Kernel& kernel) {
    for (const Tensor& tensor : kernel.tensors) {
      if (tensor.body) visit(*tensor.body, tensor.reducer == Reducer::sum);
    }
  }

  bool is_repeated(const Node& product) const {
    const auto found = signatures_.find(&product);
    return found != signatures_.end() && counts_.at(found->second) > 1;
  }

 private:
  u64 visit(const Node& node, bool is_term) {
    Words words;
    for (const Expr& arg : node.args)
      words.push_back(static_cast<i64>(visit(*arg, is_term && node.kind == Node::Kind::guarded)));
    if (node.kind == Node::Kind::guarded) return static_cast<u64>(words[0]);
    if (node.op == Op::add || node.op == Op::mul) std::ranges::sort(words);
    for (const i64 field : stable_fields(node)) words.push_back(field);
    const u64 signature = hash_of(words);
    if (is_float_product(node) && !is_term) ++counts_[signatures_[&node] = signature];
    return signature;
  }

  std::unordered_map<const Node*, u64> signatures_;
  std::unordered_map<u64, int> counts_;
};

/// For each tensor, whether inlining could copy its expression to more than one place.
std::vector<bool> copied_by_inlining(const Kernel& kernel) {
  std::vector<int> reads(kernel.tensors.size());
  std::vector<bool> copied(kernel.tensors.size());
  for (int id = count_of(kernel.tensors) - 1; id >= 0; --id) {
    const Tensor& tensor = kernel.tensors[id];
    copied[id] = reads[id] > 1 && tensor.role == Role::intermediate && tensor.reducer == Reducer::none;
    for_each_node(tensor.body, [&](const Node& node) {
      if (node.kind == Node::Kind::load) reads[node.tensor] += copied[id] ? 2 : 1;
    });
  }
  return copied;
}

}  // namespace

void round_shared_products(Kernel& kernel) {
  const ProductCensus census(kernel);
  const std::vector<bool> copied = copied_by_inlining(kernel);
  // The census knows nodes by their addresses, so the old ones live until the end.
  std::vector<Expr> replaced;
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    const std::function<Expr(const Expr&)> rounded = [&](const Expr& node) -> Expr {
      if (!is_float_product(*node) || !(copied[id] || census.is_repeated(*node))) return nullptr;
      return make_rounded_product(rewrite(node->args[0], rounded), rewrite(node->args[1], rounded));
    };
    kernel.tensors[id].body = rewrite(replaced.emplace_back(kernel.tensors[id].body), rounded);
  }
}

}  // namespace hone
