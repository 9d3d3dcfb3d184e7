#pragma once

#include "search/cost/features.h"
#include "search/policy/policy.h"
#include "service/control/job.h"
#include "service/plugin/link.h"

/// What plug-in hosts are told of Hone's objects. The readers throw InputError or a JSON exception.
namespace hone {

Json document_of(const Trace& trace);
Trace read_trace(const Json& document);
Json document_of(const Observation& trial);
Json document_of(const Task& task, const Source& source);
/// The nests, or the launches, that run in a call.
Json loops_of(const LoopTree& tree);

/// Adds each one's rows and width to a list, and its values to the message's only blob.
void append_features(const Features& features, Json& shapes, std::vector<std::string>& blobs);
std::vector<Features> read_features(const Json& shapes, const std::string& blob);

}  // namespace hone
