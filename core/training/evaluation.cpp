#include "training/evaluation.hpp"

#include <cmath>

#include "graph/refusal.hpp"

namespace tenon::core {
namespace {

constexpr size_t most_scorers = 64;

}  // namespace

Evaluation::Evaluation(const Graph& model, const Settings& settings, const tn_executor& executor,
                       BatchReader data)
    : executor_(executor),
      data_(std::move(data)),
      objective_(model, settings, data_.source(), data_.label_column()),
      model_(model),
      paths_(model.select({objective_.prediction()}), sized<tn_mode>(), executor,
             Cutter::Extent::needed),
      batch_size_(std::min(settings.batch_size, data_.row_count())) {
  scorer_for(example(batch_size_), batch_size_);
  if (const int64_t rest = data_.row_count() % batch_size_) scorer_for(example(rest), rest);
  check_labels(data_, classes_);
}

const Batch& Evaluation::example(int64_t rows) {
  const Batch& blank = data_.blank(rows);
  return paths_.needs_values(blank.inputs) ? data_.read(data_.rows().first(rows)) : blank;
}

const Evaluation::Scorer& Evaluation::scorer_for(const Batch& example, int64_t rows) {
  const ModeScope inference(model_.runtime(), sized<tn_mode>());
  const Graph forward = paths_.specialize(example.inputs);
  const std::pair key{rows, forward.get()};
  if (const auto found = scorers_.find(key); found != scorers_.end()) return found->second;
  if (scorers_.size() == most_scorers) scorers_.clear();

  Trace trace(model_.runtime());
  const Batch batch = trace_batch(trace, example);
  const Tensor prediction = forward.replay(batch.inputs)[0];
  const Score score = objective_.score(prediction, batch);
  classes_ = objective_.classes(prediction);
  trace.output("loss", score.loss);
  trace.output("count", score.count);
  if (score.correct) trace.output("correct", score.correct);
  if (score.squared_error) trace.output("squared_error", score.squared_error);
  if (score.absolute_error) trace.output("absolute_error", score.absolute_error);

  Scorer scorer;
  scorer.forward = forward;
  scorer.graph = trace.finish();
  scorer.graph.metadata().set("source", model_.source());
  scorer.program = LoadedProgram(executor_, scorer.graph);
  scorer.program.plan(flatten(example));
  return scorers_.emplace(key, std::move(scorer)).first->second;
}

void Evaluation::check_budget(const Graph& model) {
  const Batch& batch = example(batch_size_);
  core::check_budget(model, scorer_for(batch, batch_size_).program.plan(flatten(batch)),
                     {.batch_rows = batch_size_});
}

Dict Evaluation::run(const Cancellation& cancellation) {
  data_.expect_evaluation(data_.rows());
  std::map<std::string, double> totals;
  for (int64_t first = 0; first < data_.row_count(); first += batch_size_) {
    cancellation.throw_if_requested();
    const std::span rows =
        data_.rows().subspan(first, std::min(batch_size_, data_.row_count() - first));
    const Batch& batch = data_.read(rows);
    const Scorer& scorer = scorer_for(batch, std::ssize(rows));
    const Tensors outputs = scorer.program.run(flatten(batch));
    const double count = outputs[1].item();
    for (size_t index = 0; index < outputs.size(); ++index) {
      // Counts are sums already, and the rest are means.
      totals[scorer.graph.info().output_names[index]] +=
          outputs[index].item() * (is_floating(outputs[index].dtype()) ? count : 1);
    }
  }

  const double count = std::max(totals["count"], 1.0);
  Dict figures = Dict::of("rows", data_.row_count(), "loss", totals["loss"] / count);
  if (totals.contains("correct")) figures.set("accuracy", totals["correct"] / count);
  if (totals.contains("squared_error")) {
    const double unit = data_.label_column()->unit > 0 ? data_.label_column()->unit : 1;
    figures.set("rmse", unit * std::sqrt(totals["squared_error"] / count), "mae",
                unit * totals["absolute_error"] / count);
  }
  return figures;
}

}  // namespace tenon::core
