// The listener `progress`: a bar on a terminal, and an occasional plain line elsewhere.
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <tenon/plugin/listener.hpp>

#include "meter.hpp"

namespace tenon::progress {
namespace {

constexpr double redraw_milliseconds = 250;
constexpr int widest_bar = 30;
constexpr int narrowest_bar = 5;
constexpr const char* erase_line = "\r\033[K";

bool is_terminal() {
  return isatty(STDERR_FILENO) && std::string_view(or_empty(std::getenv("TERM"))) != "dumb";
}

/// Short of the terminal's width, since a line that wraps cannot be redrawn.
std::string with_bar(const std::string& line, double fraction) {
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const int columns = (window.ws_col > 0 ? window.ws_col : 80) - 1;
  const int width = std::min(widest_bar, columns - static_cast<int>(line.size()) - 3);
  if (width < narrowest_bar) return line.substr(0, columns);
  const int full = static_cast<int>(std::clamp(fraction, 0.0, 1.0) * width);
  return cat('[', std::string(full, '='), std::string(width - full, ' '), "] ", line);
}

class Progress final : public Listener {
 public:
  Progress(RuntimeRef /*runtime*/, const Dict& options)
      : Listener(TN_ON_ITERATION | TN_ON_EVALUATION | TN_ON_EPOCH_END | TN_ON_TRAINING_END),
        period_(on_terminal_ ? redraw_milliseconds : 1000 * options.at<double>("interval")) {}

  void on_event(const tn_training_event& event) override {
    if (event.type != TN_ON_ITERATION) {
      // Others write at these events, and should find the line empty.
      if (std::exchange(bar_is_shown_, false)) std::fputs(erase_line, stderr);
      return;
    }
    meter_.add(event);
    const int64_t done = event.iteration + 1;
    if (meter_.milliseconds() < period_ && done != event.total_iterations) return;

    const std::string line = meter_.take_line(event);
    const double fraction =
        static_cast<double>(done) / static_cast<double>(std::max(done, event.total_iterations));
    std::fputs((on_terminal_ ? erase_line + with_bar(line, fraction) : line + '\n').c_str(),
               stderr);
    bar_is_shown_ = on_terminal_;
  }

 private:
  bool on_terminal_ = is_terminal();
  double period_;
  Meter meter_;
  bool bar_is_shown_ = false;
};

}  // namespace
}  // namespace tenon::progress

TENON_PLUGIN("progress", "0.1.0", registrar) {
  registrar.add<tenon::progress::Progress>(
      "progress", "Shows the loss, samples a second and the time left",
      {{"interval", TN_OPTION_FLOAT, "10",
        "Seconds between lines, where standard error is not a terminal", TN_OPTION_NOT_NEGATIVE}});
}
