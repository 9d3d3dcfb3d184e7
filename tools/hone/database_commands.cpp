#include <fmt/format.h>
#include <fmt/ranges.h>

#include "service/control/reply_files.h"
#include "support/files.h"
#include "tools/hone/commands.h"
#include "tools/hone/record_files.h"

namespace hone::cli {
namespace {

void show(Context& context) {
  const Json request{{"spec", context.spec()}, {"as", context.options.form}};
  const Json reply = context.daemon().call("show", request);
  context.print(reply, reply["text"]);
}

void write_reply(Context& context, const Json& request) {
  const Json reply = context.daemon().call(context.options.command, request);
  print_warnings(reply.value("warnings", std::vector<std::string>()));
  const std::vector<std::string> files = write_reply_files(reply, context.options.output);
  context.print({{"files", files}}, fmt::format("wrote {}\n", fmt::join(files, "\nwrote ")));
}

void sample(Context& context) {
  write_reply(context, {{"spec", context.spec()}, {"as", context.options.form}, {"count", context.options.count}});
}

void export_libraries(Context& context) {
  const JobSpec spec = context.spec();
  std::vector<std::string> winners;
  if (!context.options.preload.empty()) import_records(context.daemon(), context.options.preload, &winners);
  write_reply(context, {{"spec", spec},
                        {"targets", context.options.targets},
                        {"winners", winners},
                        {"folder", std::filesystem::absolute(context.options.output)},
                        {"force", context.options.force}});
}

void db_export(Context& context) {
  std::string lines;
  i64 count = 0;
  for_each_record(context.daemon(), std::nullopt, 0, [&](const std::string& line) {
    lines += line + "\n";
    ++count;
  });
  write_file(context.options.output, lines);
  context.print({{"records", count}}, fmt::format("wrote {} records to {}\n", count, context.options.output));
}

void db_import(Context& context) {
  const Json result = import_records(context.daemon(), context.options.preload);
  context.print(result,
                fmt::format("read {} records, {} of them new; skipped {} damaged lines\n",
                            result["records"].get<i64>(), result["added"].get<i64>(), result["damaged"].size()));
}

}  // namespace

Commands database_commands() {
  return {{"show", show},
          {"sample", sample},
          {"export", export_libraries},
          {"db export", db_export},
          {"db import", db_import}};
}

}  // namespace hone::cli
