#include "hone/error.h"
#include "kernel/language/parse.h"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    const hone::Kernel kernel = hone::parse_kernel({"fuzzed.hone", {bytes, size}});
    static_cast<void>(kernel.key());
    static_cast<void>(kernel.family());
    static_cast<void>(kernel.flop());
  } catch (const hone::InputError&) {
    return 0;
  }
  return 0;
}
