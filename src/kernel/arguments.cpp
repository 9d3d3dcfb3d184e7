#include "kernel/arguments.h"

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
    if (tensor.is_bool) arguments.back()["bool"] = true;
  }
  return arguments;
}

}  // namespace hone
