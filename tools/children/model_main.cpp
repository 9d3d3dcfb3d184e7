#include "model/service.h"

int main() {
  using namespace hone;
  allow_deep_recursion();
  return serve_parent(
      [](std::string_view request) { return encode(model::answer(decode<ModelRequest>(request))); });
}
