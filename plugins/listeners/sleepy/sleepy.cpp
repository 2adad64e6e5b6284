// The listener `sleepy`: slows training down on purpose, to share a machine or to expose a race.
#include <chrono>
#include <map>
#include <tenon/plugin/listener.hpp>

#include "delay.hpp"

namespace tenon::sleepy {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

/// About 30 years; much more would overflow the clock.
constexpr double longest_delay = 1e12;

constexpr std::pair<const char*, uint64_t> delayed_events[] = {{"epoch_start", TN_ON_EPOCH_START},
                                                               {"epoch_end", TN_ON_EPOCH_END},
                                                               {"forward", TN_ON_FORWARD},
                                                               {"backward", TN_ON_BACKWARD},
                                                               {"iteration", TN_ON_ITERATION}};

double now() { return Milliseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Hearing of a pass splits the step there, so only events with a delay are asked for.
uint64_t events_of(const Dict& options) {
  uint64_t events = 0;
  for (const auto& [name, event] : delayed_events) {
    if (options.at<double>(name) > 0) events |= event;
  }
  return events;
}

class Sleepy final : public Listener {
 public:
  Sleepy(RuntimeRef /*runtime*/, const Dict& options)
      : Listener(events_of(options)), mode_(options.at<std::string>("sleep_mode")) {
    const bool additive = options.at<std::string>("time_mode") == "additive";
    for (const auto& [name, event] : delayed_events) {
      delays_.try_emplace(event, std::min(options.at<double>(name), longest_delay), additive);
    }
  }

  void on_event(const tn_training_event& event) override {
    delays_.at(event.type).serve(now, [&](double due) { wait(event.trainer, due); });
  }

 private:
  void wait(tn_trainer* trainer, double milliseconds) const {
    if (mode_ == "busy") {
      for (const double end = now() + milliseconds; now() < end;) continue;
    } else if (mode_ == "park" && trainer) {
      tn_trainer_park(trainer, milliseconds);
    } else {
      std::this_thread::sleep_for(Milliseconds(milliseconds));
    }
  }

  std::string mode_;
  std::map<uint64_t, Delay> delays_;
};

Option delay_option(const char* name, const char* description) {
  return {name, TN_OPTION_FLOAT, "0", description, TN_OPTION_NOT_NEGATIVE};
}

}  // namespace
}  // namespace tenon::sleepy

TENON_PLUGIN("sleepy", "0.1.0", registrar) {
  using tenon::sleepy::delay_option;
  registrar.add<tenon::sleepy::Sleepy>(
      "sleepy", "Waits at the chosen events",
      {delay_option("epoch_start", "Milliseconds to wait when an epoch starts"),
       delay_option("epoch_end", "Milliseconds to wait when an epoch ends"),
       delay_option("forward", "Milliseconds to wait after the forward pass"),
       delay_option("backward", "Milliseconds to wait after the backward pass"),
       delay_option("iteration", "Milliseconds to wait after each update"),
       {"sleep_mode", TN_OPTION_STRING, "park",
        "park idles until the time is up or the run is cancelled; sleep is a plain sleep; busy "
        "spins",
        0, "park|sleep|busy"},
       {"time_mode", TN_OPTION_STRING, "simple",
        "simple waits the whole time; additive only what is missing since the event last ended", 0,
        "simple|additive"}});
}
