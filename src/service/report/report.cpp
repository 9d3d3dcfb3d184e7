#include "service/report/report.h"

#include <fmt/ranges.h>

#include <span>

#include "kernel/language/parse.h"
#include "schedule/loop_tree.h"
#include "service/report/chart.h"
#include "service/report/figures.h"
#include "support/duration.h"

namespace hone {
namespace {

using chart::escaped;

constexpr size_t longest_table_message = 300;
/// The page has to fit one message of the control protocol.
constexpr size_t most_table_rows = 100'000;

constexpr std::string_view page_style =
#include "page.css.inc"
    ;
constexpr std::string_view page_script =
#include "page.js.inc"
    ;

auto rank_of(const Record& record) { return std::pair(record.confirmed_seconds == 0, record.seconds); }

std::string loop_nest(const Source& source, const Record& winner) {
  LoopTree tree;
  return replay(parse_kernel(source), parse_trace(winner.trace), tree) == Rejection::none ? to_text(tree)
                                                                                          : winner.trace;
}

std::string preformatted(const std::string& text) { return "<pre>" + escaped(text) + "</pre>"; }

}  // namespace

void Report::add(Record record) {
  if (record.outcome == Outcome::ok) {
    Record& winner = winners_.try_emplace(record.kernel, record).first->second;
    if (rank_of(record) < rank_of(winner)) winner = record;
  }
  record.trace = std::string();
  record.trace.shrink_to_fit();
  record.message = record.message.substr(0, longest_table_message);
  trials_.push_back(std::move(record));
}

std::string Report::summary() const {
  std::string text =
      fmt::format("{}: {} trials in {}", status_.state_text(), status_.trials(), duration_text(status_.seconds));
  if (status_.estimated) {
    text += fmt::format(". Every kernel time on this page is estimated, for {}", spec_.target);
  } else if (!status_.processor.empty()) {
    text += ", on " + status_.processor;
  }
  if (!spec_.target.starts_with("cuda") && status_.threads > 0)
    text += fmt::format(", {} thread(s)", status_.threads);
  for (const auto& [name, calls] : status_.plugins) text += fmt::format("; plug-in {}, {} calls", name, calls);
  return fmt::format("<p>{}</p>{}", escaped(text), status_.error.empty() ? "" : preformatted(status_.error));
}

std::string Report::task_table() const {
  if (status_.tasks.size() < 2 && !status_.model) return "";
  std::string rows;
  for (const TaskStatus* task : status_.tasks_by_share()) {
    const bool known = task->best_seconds > 0;
    rows += fmt::format(
        R"(<tr><td><a href="#task-{0}">{0}</a><td><meter value="{1:.3f}"></meter> {2:.1f}%<td>{3}<td>{4}<td>{5:.1f}<td>{6}<td>{7})"
        "\n",
        escaped(task->name), status_.share_of(*task), 100 * status_.share_of(*task), task->calls,
        known ? duration_text(task->best_seconds) : "", known ? task->flop / task->best_seconds / 1e9 : 0,
        task->trials, duration_text(task->tuning_seconds));
  }
  std::string note = fmt::format("they add up to {}", duration_text(status_.tasks_seconds()));
  if (const auto& model = status_.model; model && model->seconds > 0) {
    note += fmt::format("; end to end, {} takes {}, and {} untuned, with outputs within {:.1g} of each other",
                        model->name, duration_text(model->seconds), duration_text(model->untuned_seconds),
                        model->difference);
  }
  return fmt::format(
      "<h2>Tasks <small>{}</small></h2>\n<div class=\"wide\"><table><tr><th>task<th>share of the "
      "time<th>runs<th>each"
      "<th>GFLOP/s<th>trials<th>tuned for\n{}</table></div>\n",
      escaped(note), rows);
}

std::string Report::task_section(int task) const {
  const TaskStatus& shown = status_.tasks[task];
  figure::Trials own;
  for (const Record& trial : trials_) {
    if (trial.kernel == shown.name) own.push_back(&trial);
  }
  std::string result = shown.best_seconds > 0
                           ? (status_.estimated ? "estimated " : "") + duration_text(shown.best_seconds)
                           : "no result";
  if (shown.best_seconds > 0 && shown.baseline_seconds > 0) {
    result += fmt::format(", {}{:.1f}x as fast as the plain loops", shown.baseline_estimated ? "about " : "",
                          shown.baseline_seconds / shown.best_seconds);
  }
  if (shown.unchecked > 0) result += fmt::format("; {} trials are unchecked", shown.unchecked);
  const auto winner = winners_.find(shown.name);
  const std::string loops =
      winner == winners_.end() ? "" : preformatted(loop_nest(spec_.sources[task], winner->second));
  const bool is_winner = winner != winners_.end() && (!spec_.sources[task].anchor.empty() || shown.preloaded == 0 ||
                                                      winner->second.confirmed_seconds > 0);
  return fmt::format(
      "<h2 id=\"task-{0}\">{0} <small>{1}</small></h2>\n{6}<section>{2}{3}{4}</section>\n{5}", escaped(shown.name),
      escaped(result), figure::progress(status_, shown, own), figure::roofline(status_, shown),
      figure::predictions(status_, own),
      figure::framed("The winning loop nest", loops,
                     is_winner       ? ""
                     : loops.empty() ? "This job has none of its own."
                                     : "This is the best of this job's trials. Another job holds the record."),
      shown.nodes.empty()
          ? ""
          : fmt::format("<p>ONNX nodes: {}</p>\n", escaped(fmt::to_string(fmt::join(shown.nodes, ", ")))));
}

std::string Report::table_data() const {
  Json rows = Json::array();
  for (const Record& trial : std::span(trials_).first(std::min(trials_.size(), most_table_rows))) {
    const auto known = [](double seconds) {
      return seconds > 0 ? Json(std::stod(fmt::format("{:.4g}", seconds))) : Json();
    };
    const std::string note = trial.confirmed_seconds > 0 ? "winner" : trial.message;
    rows.push_back(
        Json::array({rows.size() + 1, trial.kernel, name_of(trial.outcome), known(trial.seconds),
                     known(trial.predicted_seconds), known(trial.job_seconds), known(trial.build_seconds),
                     trial.node.empty() ? trial.device : trial.node + "/" + trial.device, trial.program,
                     note + (status_.estimated ? " (estimated)" : "") + (trial.checked ? "" : " (unchecked)")}));
  }
  // With no '<' in it, nothing can end the element that holds it.
  std::string safe;
  for (const char letter : to_text(rows))
    safe += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return safe;
}

std::string Report::html() const {
  std::string tasks = task_table();
  for (const RangeStatus& range : status_.ranges)
    tasks += fmt::format("<h2>{} <small>over its range</small></h2>\n<section>{}</section>\n", escaped(range.name),
                         figure::speed_by_size(status_, range));
  for (const TaskStatus* task : status_.tasks_by_share())
    tasks += task_section(static_cast<int>(task - status_.tasks.data()));
  return fmt::format(
      R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Hone job {0}</title>
<link rel="icon" href="data:,">
<style>{1}</style>
<button id="theme">Light / dark</button>
<h1>Hone job {0}</h1>
{2}
{3}<h2>The tuning</h2>
<section>{4}{5}{6}</section>
<h2>Trials <small>{7}</small></h2>
<nav><button id="previous">Previous</button> <button id="next">Next</button> <span id="shown"></span></nav>
<div class="wide"><table id="trial-table"><thead><tr></tr></thead><tbody></tbody></table></div>
<script type="application/json" id="trials">{8}</script>
<script>{9}</script>
</html>
)",
      status_.job, page_style, summary(), tasks, figure::time_spent(status_), figure::devices(status_, trials_),
      figure::failures(status_),
      trials_.size() > most_table_rows ? fmt::format("the first {} of {}", most_table_rows, trials_.size()) : "",
      table_data(), page_script);
}

}  // namespace hone
