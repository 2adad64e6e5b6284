// The one training loop.
#include "training/trainer.hpp"

#include "arguments.hpp"
#include "graph/refusal.hpp"
#include "training/evaluation.hpp"

using namespace tenon;
using namespace tenon::core;

tn_trainer::tn_trainer(tn_graph* graph, const Dict& stated)
    : model(graph),
      settings(stated),
      seed(model.runtime().option("seed").as_int),
      collector(model.runtime().option_text("collector")),
      random_state(
          Tensor::variable("#random", Tensor::from<int64_t>(model.runtime(), {2}, {seed, 0}))),
      executor(start_executor(model.runtime())),
      rate(settings.rate) {}

namespace {

/// One call of fit.
class Fit {
 public:
  /// Plans every step that the run will take, so that what cannot be done is known before the
  /// first.
  Fit(tn_trainer& trainer, const tn_dataset* dataset, const tn_dataset* held_out)
      : trainer_(trainer),
        settings_(trainer.settings),
        runtime_(trainer.model.runtime()),
        data_(dataset, trainer.model, {settings_.eval_split, trainer.seed}),
        stepper_(trainer, {trainer.model, settings_, data_.source(), data_.label_column()}),
        batch_size_(std::min(settings_.batch_size, data_.row_count())) {
    require(!settings_.drop_last || settings_.batch_size <= data_.row_count(), data_.source(),
            " has ", data_.row_count(), " rows: dropping the last batch, short of ",
            settings_.batch_size, ", leaves none");
    const int64_t rest = settings_.drop_last ? 0 : data_.row_count() % batch_size_;
    steps_per_epoch_ = data_.row_count() / batch_size_ + (rest ? 1 : 0);

    event_.trainer = &trainer;
    const int64_t epochs = settings_.epochs.value_or(settings_.steps ? INT64_MAX : 1);
    event_.total_iterations =
        std::min(settings_.steps.value_or(INT64_MAX),
                 std::min(epochs, INT64_MAX / steps_per_epoch_) * steps_per_epoch_);
    event_.total_epochs = event_.total_iterations / steps_per_epoch_ +
                          (event_.total_iterations % steps_per_epoch_ ? 1 : 0);

    prepare(batch_size_);
    if (rest && event_.total_iterations >= steps_per_epoch_) {
      in_context(cat("the last batch of ", data_.source(), ", which has ", rest,
                     rest == 1 ? " row" : " rows"),
                 [&] { prepare(rest); });
    }
    check_labels(data_, usual().step.classes);
    require(!held_out || settings_.eval_split == 0, "give held-out data or eval_split, not both");
    if (held_out || settings_.eval_split > 0) {
      evaluation_.emplace(trainer_.model, settings_, *trainer_.executor.get(),
                          held_out ? BatchReader(held_out, trainer_.model) : data_.held_out());
    }
    // Asked last, since the programs share the memory.
    report_ = stepper_.report(usual(), data_.blank(batch_size_));
  }

  Dict report() const {
    std::vector<std::string> names;
    for (const Tensor& weight : usual().step.trained) names.push_back(weight.name());
    return report_.clone().set("loss", stepper_.objective().loss(), "trained", names,
                               "trained_elements", trained_elements());
  }

  void run() {
    check_budget(trainer_.model, report_, {trainer_.optimizer.state_bytes(), batch_size_, true});
    const size_t tensors = usual().step.trained.size();
    runtime_.log(TN_LOG_INFO, "training ", tensors, " tensors of ", trained_elements(),
                 " weights in all, by ", stepper_.objective().loss(), " and ", settings_.optimizer);
    trainer_.stop = false;
    try {
      notify(TN_ON_TRAINING_START, Dict::of("trained_tensors", tensors, "trained_elements",
                                            trained_elements(), "rows", data_.row_count()));
      stepper_.start_clock();
      for (int64_t epoch = 0; !is_over(); ++epoch) run_epoch(epoch);
      trainer_.cancellation.throw_if_requested();
    } catch (...) {
      tn_error_release(guard([&] { announce_end(); }));
      throw;
    }
    announce_end();
  }

 private:
  const Stepper::Prepared& usual() const { return *prepared_.at(batch_size_); }
  bool is_over() const { return trainer_.stop || event_.iteration == event_.total_iterations; }

  int64_t trained_elements() const {
    int64_t count = 0;
    for (const Tensor& weight : usual().step.trained) count += weight.size();
    return count;
  }

  void prepare(int64_t rows) { prepared_[rows] = &stepper_.prepare(data_.blank(rows)); }

  void run_epoch(int64_t epoch) {
    trainer_.cancellation.throw_if_requested();
    event_.epoch = epoch;
    notify(TN_ON_EPOCH_START);
    const std::vector<int64_t> order =
        data_.epoch_order(settings_.shuffle, trainer_.seed, trainer_.epochs_begun);
    data_.expect_training(order, trainer_.seed, trainer_.epochs_begun++);
    double loss_sum = 0;
    int64_t done = 0;
    for (int64_t step = 0; step < steps_per_epoch_ && !is_over(); ++step) {
      trainer_.cancellation.throw_if_requested();
      run_step(std::span(order).subspan(done, std::min(batch_size_, data_.row_count() - done)));
      loss_sum += event_.loss * static_cast<double>(event_.rows);
      done += event_.rows;
    }
    event_.loss = loss_sum / static_cast<double>(std::max<int64_t>(done, 1));
    if (evaluation_) notify(TN_ON_EVALUATION, evaluation_->run(trainer_.cancellation));
    notify(TN_ON_EPOCH_END);
  }

  void run_step(std::span<const int64_t> rows) {
    event_.rows = std::ssize(rows);
    event_.learning_rate =
        trainer_.rate * settings_.rate_factor(event_.iteration, event_.total_iterations);
    stepper_.run(*prepared_.at(event_.rows), data_.read(rows), event_);
    ++event_.iteration;
  }

  tn_training_event event(uint64_t type, const Dict& figures) const {
    tn_training_event result = event_;
    result.type = type;
    result.figures = figures.get();
    return result;
  }

  void notify(uint64_t type, const Dict& figures = {}) const {
    trainer_.listeners.notify(event(type, figures));
  }

  void announce_end() const {
    const Dict figures = Dict::of("peak_bytes", runtime_.memory_usage().peak, "recomputed_ops",
                                  report_.at<int64_t>("recomputed_ops", 0), "fallback_ops",
                                  report_.at<int64_t>("fallback_ops", 0));
    trainer_.listeners.notify_all(event(TN_ON_TRAINING_END, figures));
  }

  tn_trainer& trainer_;
  const Settings& settings_;
  RuntimeRef runtime_;
  BatchReader data_;
  Stepper stepper_;
  int64_t batch_size_;
  int64_t steps_per_epoch_ = 0;
  std::map<int64_t, const Stepper::Prepared*> prepared_;  ///< by the rows in a batch
  std::optional<Evaluation> evaluation_;
  Dict report_;
  tn_training_event event_ = sized<tn_training_event>();
};

}  // namespace

tn_error* tn_trainer_create(tn_graph* model, const tn_dict* settings, tn_trainer** trainer) {
  return guard([&] {
    given(trainer, "the result");
    const OutsideWorkspaces outside(Graph(given(model, "the model")).runtime());
    *trainer = new tn_trainer(model, Dict(settings));
  });
}

void tn_trainer_release(tn_trainer* trainer) { delete trainer; }

tn_error* tn_trainer_add_listener(tn_trainer* trainer, const char* name,
                                  const tn_listener* listener) {
  return guard([&] {
    Instance<tn_listener> owned;
    *owned.out() = received(listener, "the listener");
    given(trainer, "the trainer")->listeners.add(or_empty(name), std::move(owned));
  });
}

tn_error* tn_trainer_fit(tn_trainer* trainer, const tn_dataset* data, const tn_dataset* held_out) {
  return guard([&] {
    const OutsideWorkspaces outside(given(trainer, "the trainer")->model.runtime());
    Fit(*trainer, data, held_out).run();
  });
}

tn_error* tn_trainer_evaluate(tn_trainer* trainer, const tn_dataset* data, tn_dict** figures) {
  return guard([&] {
    given(figures, "the result");
    const OutsideWorkspaces outside(given(trainer, "the trainer")->model.runtime());
    Evaluation evaluation(trainer->model, trainer->settings, *trainer->executor.get(),
                          BatchReader(data, trainer->model));
    evaluation.check_budget(trainer->model);
    *figures = evaluation.run(trainer->cancellation).detach();
  });
}

tn_error* tn_trainer_plan(tn_trainer* trainer, const tn_dataset* data, tn_dict** report) {
  return guard([&] {
    given(report, "the result");
    const OutsideWorkspaces outside(given(trainer, "the trainer")->model.runtime());
    *report = Fit(*trainer, data, nullptr).report().detach();
  });
}

void tn_trainer_cancel(tn_trainer* trainer) { trainer->cancellation.request(); }
tn_graph* tn_trainer_model(tn_trainer* trainer) { return trainer->model.get(); }
void tn_trainer_stop(tn_trainer* trainer) { trainer->stop = true; }
void tn_trainer_set_learning_rate(tn_trainer* trainer, double rate) { trainer->rate = rate; }
uint32_t tn_trainer_park(tn_trainer* trainer, double milliseconds) {
  return trainer->cancellation.wait(milliseconds);
}
