// The listener `early-stopping`: ends training once it has stopped helping.
#include <tenon/plugin/listener.hpp>

#include "common/best_epoch.hpp"

namespace tenon {
namespace {

class EarlyStopping final : public Listener {
 public:
  EarlyStopping(RuntimeRef runtime, const Dict& options)
      : Listener(BestEpoch::events | TN_ON_BETWEEN_STEPS),
        runtime_(runtime),
        best_(options, options.at<double>("min_delta")),
        patience_(options.at<int64_t>("patience")) {}

  // It stops between steps, so that a run that is resumed after the verdict takes none.
  void on_event(const tn_training_event& event) override {
    best_.hear(event);
    if (event.type != TN_ON_BETWEEN_STEPS || event.is_last || best_.epochs_since() < patience_)
      return;
    runtime_.log(TN_LOG_INFO, "stopping early: the ", best_.metric(), " has not improved for ",
                 best_.epochs_since(), best_.epochs_since() == 1 ? " epoch" : " epochs");
    tn_trainer_stop(event.trainer);
  }

  Dict save_state() const override { return best_.save_state(); }
  void load_state(const Dict& saved) override { best_.load_state(saved); }

 private:
  RuntimeRef runtime_;
  BestEpoch best_;
  int64_t patience_;
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("early-stopping", "0.1.0", registrar) {
  registrar.add<tenon::EarlyStopping>(
      "early-stopping", "Ends training when a figure has stopped improving",
      {tenon::BestEpoch::metric_option,
       {"patience", TN_OPTION_INT, "3", "Stops after this many epochs without improvement",
        TN_OPTION_POSITIVE},
       {"min_delta", TN_OPTION_FLOAT, "0", "Only a larger change counts as an improvement",
        TN_OPTION_NOT_NEGATIVE}});
}
