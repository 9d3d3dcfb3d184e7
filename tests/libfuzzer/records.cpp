#include "hone/error.h"
#include "kernel/language/parse.h"
#include "schedule/loop_tree.h"
#include "service/store/record.h"
#include "support/files.h"

/// Takes a line of a record file, or a trace, as far as the daemon would before building it.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  using namespace hone;
  static const std::vector<Kernel> kernels{
      parse_kernel({"dense.hone", read_file(HONE_SOURCE_DIR "/examples/dense.hone")}),
      parse_kernel({"attention.hone", read_file(HONE_SOURCE_DIR "/examples/attention.hone")})};
  const std::string text(bytes, size);
  try {
    const Trace trace = parse_trace(text.starts_with('{') ? parse_record(to_line(parse_record(text))).trace : text);
    for (const Kernel& kernel : kernels) {
      LoopTree tree;
      if (replay(kernel, trace, tree) == Rejection::none) to_text(tree);
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
