#include "service/control/reply_files.h"

#include "support/files.h"

namespace hone {

std::vector<std::string> write_reply_files(const Json& reply, const std::filesystem::path& folder) {
  make_output_folder(folder);
  std::vector<std::string> paths;
  for (const Json& name : reply.value("written", Json::array())) paths.push_back(folder / name.get<std::string>());
  for (const auto& [name, contents] : reply.at("files").items()) {
    paths.push_back(folder / name);
    write_file(paths.back(), contents.is_binary()
                                 ? std::string(contents.get_binary().begin(), contents.get_binary().end())
                                 : contents.get<std::string>());
  }
  return paths;
}

}  // namespace hone
