#include "trial/requests/model_work.h"

#include "support/errors.h"

namespace hone {

ModelReply ask_model_process(const std::filesystem::path& programs, const ModelRequest& request,
                             const Abandon& abandon) {
  constexpr double longest_seconds = 3600;
  ChildProcess child(programs / "hone-model", {});
  const ChildProcess::Reply answer = child.call(encode(request), longest_seconds, abandon);
  if (answer.kind == ChildProcess::Reply::Kind::abandoned)
    throw std::runtime_error("the work on the model was stopped");
  if (answer.kind != ChildProcess::Reply::Kind::answered)
    throw runtime_failure("the process that works on {} failed: {}", request.model.path, answer.text);
  auto reply = decode<ModelReply>(answer.text);
  if (reply.input_at_fault) throw InputError(reply.error);
  if (!reply.error.empty()) throw std::runtime_error(reply.error);
  return reply;
}

}  // namespace hone
