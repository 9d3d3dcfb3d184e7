#pragma once

#include "service/control/connection.h"
#include "support/arithmetic.h"

namespace hone::cli {

/// Calls `visit` with each record's line from `after` on, and gives the place to go on from.
i64 for_each_record(Connection& client, std::optional<i64> job, i64 after,
                    const std::function<void(const std::string&)>& visit);

/// Merges record files, and warns of each damaged line. Throws InputError if a file has nothing but damaged lines.
/// `winners` gains the lines that an export has written.
Json import_records(Connection& client, const std::vector<std::string>& paths,
                    std::vector<std::string>* winners = nullptr);

}  // namespace hone::cli
