#pragma once

#include "service/control/job.h"
#include "service/store/record.h"

/// The report's figures, each with its caption.
namespace hone::figure {

using Trials = std::vector<const Record*>;

std::string progress(const JobStatus& job, const TaskStatus& task, const Trials& trials);
std::string roofline(const JobStatus& job, const TaskStatus& task);
std::string predictions(const JobStatus& job, const Trials& trials);

std::string speed_by_size(const JobStatus& job, const RangeStatus& range);
std::string time_spent(const JobStatus& job);
std::string devices(const JobStatus& job, const std::vector<Record>& trials);
std::string failures(const JobStatus& job);

/// `body` is markup, and the others are text.
std::string framed(std::string_view title, const std::string& body, std::string_view caption);

}  // namespace hone::figure
