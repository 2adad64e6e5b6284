// The bundled listeners, fed events by hand.
#include <gmock/gmock.h>

#include <chrono>
#include <cmath>
#include <tenon/model.hpp>
#include <tenon/trainer.hpp>

#include "progress/meter.hpp"
#include "sleepy/delay.hpp"
#include "support/failure.hpp"
#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using testing::ElementsAre;
using testing::HasSubstr;

class Listeners : public testing::Test {
 protected:
  Instance<tn_listener> create(const std::string& spec) const {
    return runtime.create<tn_listener>(TN_LISTENER_INTERFACE, spec);
  }

  /// Of a run of 10 iterations in 2 epochs.
  tn_training_event event_of(uint64_t type, int64_t iteration = 0, double loss = 0.5) const {
    auto event = sized<tn_training_event>();
    event.type = type;
    event.trainer = trainer.get();
    event.iteration = iteration;
    event.epoch = iteration / 5;
    event.total_iterations = 10;
    event.total_epochs = 2;
    event.rows = 8;
    event.loss = loss;
    event.learning_rate = 0.25;
    event.milliseconds = 2000;
    event.figures = type == TN_ON_TRAINING_END ? totals.get() : scores.get();
    return event;
  }

  static void tell(const Instance<tn_listener>& listener, const tn_training_event& event) {
    if (listener->events & event.type) check(listener->on_event(listener->state, &event));
  }

  /// What the listener writes to standard error in the whole run.
  std::string printed_by(const std::string& spec) const {
    const auto listener = create(spec);
    runtime.set_option("log_level", "info");
    testing::internal::CaptureStderr();
    for (int64_t iteration = 0; iteration < 10; ++iteration) {
      tell(listener, event_of(TN_ON_ITERATION, iteration, static_cast<double>(iteration)));
      if (iteration % 5 != 4) continue;
      tell(listener, event_of(TN_ON_EVALUATION, iteration));
      tell(listener, event_of(TN_ON_EPOCH_END, iteration));
    }
    return testing::internal::GetCapturedStderr();
  }

  ScratchDir dir;
  Runtime runtime = make_runtime();
  Trainer trainer{load_model(runtime, "zoo:mlp")};
  Dict scores = Dict::of("rows", 3, "loss", 0.75, "accuracy", 0.5);
  Dict totals = Dict::of("peak_bytes", int64_t{1} << 40, "fallback_ops", 0);
};

TEST_F(Listeners, MetricsWritesALineOfJsonForEachEvent) {
  const auto metrics = create("metrics:file=" + dir / "m.jsonl");
  tell(metrics, event_of(TN_ON_ITERATION, 0, 0.1F));
  tell(metrics, event_of(TN_ON_ITERATION, 5, INFINITY));
  tell(metrics, event_of(TN_ON_EVALUATION, 5));
  tn_training_event inference = event_of(TN_ON_ITERATION, 6);
  inference.trainer = nullptr;
  tell(metrics, inference);
  tell(metrics, event_of(TN_ON_TRAINING_END));
  EXPECT_EQ(
      read_file(dir / "m.jsonl"),
      R"({"event":"iteration","iteration":0,"epoch":0,"loss":0.10000000149011612,"lr":0.25,"ms":2000}
{"event":"iteration","iteration":5,"epoch":1,"loss":null,"lr":0.25,"ms":2000}
{"event":"evaluation","epoch":1,"rows":3,"loss":0.75,"accuracy":0.5}
{"event":"iteration","iteration":6,"ms":2000}
{"event":"end","peak_bytes":1099511627776,"fallback_ops":0}
)");
}

TEST_F(Listeners, MetricsWritesWithoutWaitingForAnotherEvent) {
  const auto metrics = create("metrics:file=" + dir / "m.jsonl");
  tell(metrics, event_of(TN_ON_ITERATION));
  const auto give_up = Clock::now() + 60s;
  while (read_file(dir / "m.jsonl").empty() && Clock::now() < give_up) {
    std::this_thread::sleep_for(20ms);
  }
  EXPECT_THAT(read_file(dir / "m.jsonl"), HasSubstr(R"("iteration":0)"));
}

TEST_F(Listeners, MetricsReportsAFileThatItCannotWrite) {
  EXPECT_TRUE(fails([&] { create("metrics"); }, TN_INVALID, {"metrics:file="}));
  EXPECT_TRUE(fails([&] { create("metrics:file=" + dir / "no/m"); }, TN_IO, {"no/m", "No such"}));
  const auto full = create("metrics:file=/dev/full");
  EXPECT_TRUE(fails([&] { tell(full, event_of(TN_ON_TRAINING_END, 10)); }, TN_IO, {"No space"}));
}

TEST_F(Listeners, LoggingLogsEveryNthIterationEachEpochAndEachEvaluation) {
  const std::string log = printed_by("logging:every=4");
  EXPECT_THAT(log, HasSubstr("iteration 4/10: loss 3, lr 0.25, 2000 ms"));
  EXPECT_THAT(log, HasSubstr("iteration 8/10: loss 7"));
  EXPECT_THAT(log, HasSubstr("epoch 1/2: evaluation: loss 0.75, accuracy 0.5"));
  EXPECT_THAT(log, HasSubstr("epoch 2/2: mean training loss 0.5"));
  EXPECT_EQ(std::ranges::count(log, '\n'), 6);
  EXPECT_THAT(printed_by("logging:every=0"), testing::Not(HasSubstr("iteration")));
}

TEST_F(Listeners, ProgressPrintsSparsePlainLinesOffATerminal) {
  EXPECT_EQ(printed_by("progress:interval=12"),
            "step 6/10  epoch 2/2  loss 2.5  4.0 samples/s  0:08 left\n"
            "step 10/10  epoch 2/2  loss 7.5  4.0 samples/s  0:00 left\n");
}

TEST(Progress, ShowsHoursOnlyWhenThereAreSome) {
  EXPECT_EQ(progress::duration_text(59.6), "1:00");
  EXPECT_EQ(progress::duration_text(3723), "1:02:03");
}

TEST_F(Listeners, SleepyHearsOnlyTheEventsThatItDelays) {
  EXPECT_EQ(create("sleepy")->events, 0);
  EXPECT_EQ(create("sleepy:forward=1,epoch_end=2")->events, TN_ON_FORWARD | TN_ON_EPOCH_END);
  EXPECT_EQ(create("sleepy:epoch_start=1,backward=1,iteration=1")->events,
            TN_ON_EPOCH_START | TN_ON_BACKWARD | TN_ON_ITERATION);
}

TEST_F(Listeners, SleepyWaitsAtLeastItsDelayInEveryMode) {
  for (const char* mode : {"park", "sleep", "busy"}) {
    const auto sleepy = create(cat("sleepy:iteration=20,sleep_mode=", mode));
    const auto start = Clock::now();
    tell(sleepy, event_of(TN_ON_ITERATION));
    EXPECT_GE(Clock::now() - start, 20ms) << mode;
  }
}

TEST_F(Listeners, SleepyParkedForADayIsWokenByCancellation) {
  const auto sleepy = create("sleepy:iteration=86400000");
  std::thread canceller([&] { trainer.cancel(); });
  EXPECT_NO_THROW(tell(sleepy, event_of(TN_ON_ITERATION)));
  canceller.join();
}

/// A clock that moves only by work and by waiting.
struct FakeTime {
  void work_then_serve(double work, sleepy::Delay& delay) {
    now += work;
    delay.serve([&] { return now; }, [&](double due) { now += waits.emplace_back(due); });
  }

  double now = 1000;
  std::vector<double> waits;
};

TEST(SleepyDelay, SimpleWaitsTheWholeTimeEachTime) {
  FakeTime time;
  sleepy::Delay delay(500, false);
  for (const double work : {35, 35, 900}) time.work_then_serve(work, delay);
  EXPECT_THAT(time.waits, ElementsAre(500, 500, 500));
}

TEST(SleepyDelay, AdditiveWaitsInFullOnceAndThenWhatIsMissing) {
  FakeTime time;
  sleepy::Delay delay(500, true);
  for (const double work : {35, 35, 900, 100}) time.work_then_serve(work, delay);
  EXPECT_THAT(time.waits, ElementsAre(500, 465, 400));
}

TEST(SleepyDelay, AdditiveKeepsTimeForEachThread) {
  FakeTime time;
  sleepy::Delay delay(500, true);
  time.work_then_serve(35, delay);
  std::thread([&] { time.work_then_serve(35, delay); }).join();
  EXPECT_THAT(time.waits, ElementsAre(500, 500));
}

}  // namespace
}  // namespace tenon::test
