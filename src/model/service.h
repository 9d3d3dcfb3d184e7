#pragma once

#include "trial/requests/model_work.h"

namespace hone::model {

/// Answers in this process. A failure is a value.
ModelReply answer(const ModelRequest& request);

}  // namespace hone::model
