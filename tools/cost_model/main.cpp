#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <set>

#include "backend/common/version.h"
#include "hone/error.h"
#include "support/files.h"
#include "tools/cost_model/train.h"

namespace hone::training {
namespace {

/// With fewer, a kernel's schedules have no order to speak of.
constexpr size_t fewest_schedules = 4;

struct Corpus {
  explicit Corpus(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      for (const Entry& entry : read_entries(path)) {
        if (Example example(entry); example.trees.size() >= fewest_schedules)
          (entry.is_held_out ? held_out : training).push_back(std::move(example));
      }
    }
    // Two models may have a layer in common.
    std::set<std::string> unseen;
    for (const Example& example : held_out) unseen.insert(example.key);
    std::erase_if(training, [&](const Example& example) { return unseen.contains(example.key); });
  }

  Json description() const {
    std::map<std::string, int> families;
    std::map<std::string, int> machines;
    for (const Example& example : training) {
      ++families[example.family];
      ++machines[fmt::format("{}, {} thread(s)", example.target.identity(), example.target.threads)];
    }
    return {{"code_generator", codegen_version},
            {"kernels", training.size()},
            {"schedules", sum_of<size_t>(training, [](const Example& example) { return example.trees.size(); })},
            {"machines", machines},
            {"families", families}};
  }

  std::vector<Example> training;
  std::vector<Example> held_out;
};

void print_scores(const Json& scores) {
  fmt::print("{:<24}{:>8}  {:<22}{:<22}{}\n{:34}", "", "", "rank correlation", "first pick's speed",
             "its time is off by", "");
  for (int figure = 0; figure < 3; ++figure) fmt::print("{:<22}", "start  prior trained");
  for (const auto& [family, row] : scores.items()) {
    fmt::print("\n{:<24}{:>8}  ", family, row["kernels"].get<int>());
    for (const char* figure : {"rank_correlation", "first_pick", "time_error"}) {
      fmt::print("{:5.3f}  {:5.3f}  {:5.3f}   ", row["unfitted"][figure].get<double>(),
                 row["prior"][figure].get<double>(), row["trained"][figure].get<double>());
    }
  }
  fmt::print("\n");
}

int run(int argc, char** argv) {
  CLI::App app("Makes the trained cost model. tools/cost-model runs this.");
  app.require_subcommand();
  std::string kernels;
  std::string output;
  std::vector<std::string> corpora;
  double seconds = INFINITY;
  Boosting boosting{.trees = 320, .depth = 6, .learning_rate = 0.1, .least_leaf_weight = 10};

  CLI::App* timing = app.add_subcommand("collect", "Time schedules of kernels, and add them to a corpus");
  timing->add_option("KERNELS", kernels)->required();
  timing->add_option("CORPUS", output)->required();
  timing->add_option("--seconds", seconds, "Stop after so long");
  timing->callback([&] { collect(read_entries(kernels), output, seconds); });

  CLI::App* training = app.add_subcommand("train", "Train a model, and test it on what is held out");
  training->add_option("CORPUS", corpora)->required();
  training->add_option("-o,--output", output, "The model's file")->required();
  training->add_option("--trees", boosting.trees)->check(CLI::PositiveNumber);
  training->add_option("--depth", boosting.depth)->check(CLI::Range(1, 12));
  training->add_option("--learning-rate", boosting.learning_rate)->check(CLI::PositiveNumber);
  training->add_option("--least-leaf-weight", boosting.least_leaf_weight)->check(CLI::PositiveNumber);
  training->callback([&] {
    const Corpus corpus(corpora);
    if (corpus.training.empty()) throw InputError("the corpus has no timed kernel to train on");
    TrainedModel model = train(corpus.training, boosting);
    const Json scores = evaluate(model, corpus.held_out);
    model.provenance = corpus.description();
    model.provenance["boosting"] = {{"trees", boosting.trees},
                                    {"learning_rate", boosting.learning_rate},
                                    {"least_leaf_weight", boosting.least_leaf_weight}};
    model.provenance["held_out"] = scores;
    write_file(output, to_text(model));
    print_scores(scores);
  });

  CLI::App* testing = app.add_subcommand("test", "Test the model that ships on what a corpus holds out");
  testing->add_option("CORPUS", corpora)->required();
  testing->callback([&] {
    const Corpus corpus(corpora);
    if (corpus.held_out.empty()) throw InputError("the corpus holds nothing out");
    print_scores(evaluate(trained_model_for(corpus.held_out[0].target.processor), corpus.held_out));
  });
  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace hone::training

int main(int argc, char** argv) {
  try {
    return hone::training::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hone-cost-model: %s\n", error.what());
    return 1;
  }
}
