// The listener `logging`: iterations, epochs and evaluations in the runtime's log.
#include <cstdio>
#include <tenon/plugin/listener.hpp>

namespace tenon {
namespace {

/// A run on little data has thousands of epochs, which would flood the log.
constexpr int64_t most_epoch_lines = 100;

std::string rounded(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.4g", value);
  return text;
}

std::string figures_text(const Dict& figures) {
  std::vector<std::string> parts;
  for (const std::string& key : figures.keys()) {
    const tn_entry& entry = *figures.find(key.c_str());
    if (entry.is_list || entry.kind != TN_ENTRY_FLOAT) continue;
    parts.push_back(cat(key, ' ', rounded(figures.at<double>(entry.key))));
  }
  return join(parts);
}

class Logging final : public Listener {
 public:
  Logging(RuntimeRef runtime, const Dict& options)
      : Listener(TN_ON_EVALUATION | TN_ON_EPOCH_END |
                 (options.at<int64_t>("every") > 0 ? TN_ON_ITERATION : 0)),
        runtime_(runtime),
        every_(options.at<int64_t>("every")) {}

  void on_event(const tn_training_event& event) override {
    if (event.type == TN_ON_ITERATION) {
      log_iteration(event);
    } else if (event.type == TN_ON_EPOCH_END) {
      log_epoch(event);
    } else {
      runtime_.log(TN_LOG_INFO, event.trainer ? epoch_text(event) : "",
                   "evaluation: ", figures_text(Dict(event.figures)));
    }
  }

 private:
  static std::string epoch_text(const tn_training_event& event) {
    return cat("epoch ", event.epoch + 1, '/', event.total_epochs, ": ");
  }

  void log_iteration(const tn_training_event& event) const {
    const int64_t done = event.iteration + 1;
    if (done % every_ != 0) return;
    const std::string training = event.trainer ? cat("loss ", rounded(event.loss), ", lr ",
                                                     rounded(event.learning_rate), ", ")
                                               : "";
    runtime_.log(TN_LOG_INFO, "iteration ", done, '/', event.total_iterations, ": ", training,
                 rounded(event.milliseconds), " ms");
  }

  void log_epoch(const tn_training_event& event) const {
    const int64_t done = event.epoch + 1;
    const int64_t stride = std::max<int64_t>(event.total_epochs - 1, 0) / most_epoch_lines + 1;
    if (done % stride != 0 && done != event.total_epochs) return;
    runtime_.log(TN_LOG_INFO, epoch_text(event), "mean training loss ", rounded(event.loss));
  }

  RuntimeRef runtime_;
  int64_t every_;
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("logging", "0.1.0", registrar) {
  registrar.add<tenon::Logging>(
      "logging", "Logs iterations, epochs and evaluations",
      {{"every", TN_OPTION_INT, "100", "Logs every Nth iteration; 0 logs none",
        TN_OPTION_NOT_NEGATIVE}});
}
