#include "kernel/arguments.h"
#include "kernel/ir/print.h"
#include "support/ranges.h"

namespace hone {

Json arguments_of(const Kernel& kernel) {
  Json arguments = Json::array();
  for (const int id : kernel.arguments()) {
    const Tensor& tensor = kernel.tensors[id];
    const char* role = tensor.role == Role::input ? "input" : tensor.role == Role::weight ? "weight" : "output";
    arguments.push_back({{"name", tensor.name},
                         {"role", role},
                         {"type", name_of(tensor.type)},
                         {"shape", tensor.shape},
                         {"nbytes", tensor.bytes()}});
    if (!tensor.varying_lengths.empty()) {
      arguments.back()["lengths"] = mapped(
          tensor.varying_lengths, [&](const Index& length) { return to_text(Lengths{length}, kernel.sizes); });
    }
    if (kernel.initial_contents_of(id) >= 0) arguments.back()["in_place"] = true;
    if (tensor.is_bool) arguments.back()["bool"] = true;
  }
  return arguments;
}

Json sizes_of(const Kernel& kernel) {
  return mapped(kernel.sizes, [](const RunTimeSize& size) {
    return Json{{"name", size.name}, {"low", size.range.low}, {"high", size.range.high}};
  });
}

}  // namespace hone
