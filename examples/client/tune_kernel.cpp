// Tunes a kernel file for three seconds, and exports it to a folder.
#include <hone/client.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw hone::InputError("usage: tune_kernel FILE.hone FOLDER");
  const auto kernel = hone::Client::Kernel::read(argv[1]);
  const hone::Client::Options options{.seconds = 3};

  hone::Client client;
  const hone::Client::Job job = client.wait(client.submit({kernel}, options));
  if (job.state != "finished") throw std::runtime_error("the job was " + job.state + ": " + job.error);
  std::cout << job.tasks[0].name << " takes " << job.tasks[0].best_seconds * 1e6 << " us\n";
  for (const std::string& path : client.export_libraries({kernel}, options, argv[2])) std::cout << path << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return dynamic_cast<const hone::InputError*>(&error) ? 2 : 1;
}
