#include "training/evaluation.hpp"

#include <cmath>

#include "graph/refusal.hpp"

namespace tenon::core {

Evaluation::Evaluation(const Graph& model, const Settings& settings, const tn_executor& executor,
                       BatchReader data)
    : data_(std::move(data)),
      objective_(model, settings, data_.source(), data_.label_column()),
      batch_size_(std::min(settings.batch_size, data_.row_count())) {
  prepare(model, executor, batch_size_);
  if (const int64_t rest = data_.row_count() % batch_size_) prepare(model, executor, rest);
  check_labels(data_, classes_);
}

void Evaluation::prepare(const Graph& model, const tn_executor& executor, int64_t rows) {
  const ModeScope inference(model.runtime(), sized<tn_mode>());
  const Batch example = data_.blank(rows);
  const Graph forward = model.select({objective_.prediction()}).specialize(example.inputs);

  Trace trace(model.runtime());
  const Batch batch = trace_batch(trace, example);
  const Tensor prediction = forward.replay(batch.inputs)[0];
  const Score score = objective_.score(prediction, batch);
  classes_ = objective_.classes(prediction);
  trace.output("loss", score.loss);
  trace.output("count", score.count);
  if (score.correct) trace.output("correct", score.correct);
  if (score.squared_error) trace.output("squared_error", score.squared_error);
  if (score.absolute_error) trace.output("absolute_error", score.absolute_error);

  Scorer& scorer = scorers_[rows];
  scorer.graph = trace.finish();
  scorer.graph.metadata().set("source", model.source());
  scorer.program = LoadedProgram(executor, scorer.graph);
  scorer.program.plan(flatten(example));
}

void Evaluation::check_budget(const Graph& model) {
  core::check_budget(model,
                     scorers_.at(batch_size_).program.plan(flatten(data_.blank(batch_size_))),
                     {.batch_rows = batch_size_});
}

Dict Evaluation::run(const Cancellation& cancellation) {
  data_.expect_evaluation(data_.rows());
  std::map<std::string, double> totals;
  for (int64_t first = 0; first < data_.row_count(); first += batch_size_) {
    cancellation.throw_if_requested();
    const std::span rows =
        data_.rows().subspan(first, std::min(batch_size_, data_.row_count() - first));
    const Scorer& scorer = scorers_.at(std::ssize(rows));
    const Tensors outputs = scorer.program.run(flatten(data_.read(rows)));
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
