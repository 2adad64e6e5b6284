// The listener `performance`: where the time and the memory go.
#include <cstdio>
#include <tenon/plugin/listener.hpp>

namespace tenon {
namespace {

struct Stretch {
  int64_t steps = 0;
  int64_t rows = 0;
  double milliseconds = 0;
  double data_milliseconds = 0;

  void add(const tn_training_event& event) {
    ++steps;
    rows += event.rows;
    milliseconds += event.milliseconds;
    data_milliseconds += event.data_milliseconds;
  }

  std::string text() const {
    const double time = std::max(milliseconds, 1e-6);
    char line[160];
    std::snprintf(line, sizeof line,
                  "%.1f samples/s, %.2f ms a step, %.1f%% of it waiting for data",
                  1000 * static_cast<double>(rows) / time, time / static_cast<double>(steps),
                  100 * data_milliseconds / time);
    return line;
  }
};

class Performance final : public Listener {
 public:
  Performance(RuntimeRef runtime, const Dict& options)
      : Listener(TN_ON_ITERATION | TN_ON_TRAINING_END),
        runtime_(runtime),
        every_(options.at<int64_t>("every")) {}

  void on_event(const tn_training_event& event) override {
    if (event.type == TN_ON_TRAINING_END) {
      recent_ = {};
      if (whole_.steps > 0) log("in all", std::exchange(whole_, {}));
      return;
    }
    recent_.add(event);
    whole_.add(event);
    if (every_ > 0 && (event.iteration + 1) % every_ == 0)
      log(cat("iteration ", event.iteration + 1), std::exchange(recent_, {}));
  }

 private:
  void log(const std::string& when, const Stretch& stretch) const {
    const tn_memory_usage memory = runtime_.memory_usage();
    runtime_.log(TN_LOG_INFO, when, ": ", stretch.text(), "; memory ", byte_text(memory.live),
                 ", at most ", byte_text(memory.peak));
  }

  RuntimeRef runtime_;
  int64_t every_;
  Stretch recent_;
  Stretch whole_;
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("performance", "0.1.0", registrar) {
  registrar.add<tenon::Performance>(
      "performance", "Logs samples a second, the time spent waiting for data, and memory",
      {{"every", TN_OPTION_INT, "100", "Iterations to a line; with 0 there is only one at the end",
        TN_OPTION_NOT_NEGATIVE}});
}
