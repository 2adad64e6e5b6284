#include <cstdlib>
#include <tenon/dict.hpp>

#include "support/failure.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {
namespace {

class Environment {
 public:
  Environment(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Environment() { unsetenv(name_); }

 private:
  const char* name_;
};

TEST(Options, TheEnvironmentComesAfterTheDefaultAndBeforeACall) {
  EXPECT_EQ(make_runtime().option("seed").origin, TN_ORIGIN_DEFAULT);
  const Environment seed("TENON_SEED", "12");
  const Runtime runtime = make_runtime();
  EXPECT_EQ(runtime.option("seed").as_int, 12);
  EXPECT_EQ(runtime.option("seed").origin, TN_ORIGIN_ENVIRONMENT);
  runtime.set_option("seed", "-3");
  EXPECT_EQ(runtime.option("seed").as_int, -3);
  EXPECT_EQ(runtime.option("seed").origin, TN_ORIGIN_CALL);
}

TEST(Options, APluginsOptionsJoinTheRegistry) {
  const Environment alias("OLD_PLAIN_ROOM", "2K");
  const Environment delay("TENON_LISTENER_SLEEPY_FORWARD", "3");
  const Runtime runtime = make_runtime({"plain_twin"});
  EXPECT_EQ(runtime.option("plain_room").as_int, 2048);
  EXPECT_EQ(runtime.create<tn_listener>(TN_LISTENER_INTERFACE, "sleepy")->events & TN_ON_FORWARD,
            TN_ON_FORWARD);
  EXPECT_EQ(runtime.create<tn_listener>(TN_LISTENER_INTERFACE, "sleepy:forward=0")->events &
                TN_ON_FORWARD,
            0U);
  Dict all;
  check(tn_option_list(runtime.get(), all.out()));
  EXPECT_TRUE(all.has("threads") && all.has("plain_room") && all.has("listener.sleepy.forward"));
}

TEST(Options, ABadValueInTheEnvironmentNamesItsVariable) {
  const Environment threads("TENON_THREADS", "many");
  EXPECT_TRUE(fails([] { make_runtime(); }, TN_INVALID, {"TENON_THREADS", "\"many\""}));
}

TEST(Options, SizesTakeBinaryUnits) {
  const Runtime runtime = make_runtime({"plain"});
  const std::pair<const char*, int64_t> sizes[] = {
      {"4096", 4096}, {"512M", 1 << 29}, {"512MiB", 1 << 29}, {"2GiB", 1L << 31},
      {"1.5k", 1536}, {"3 MB", 3 << 20}, {"10B", 10}};
  for (const auto& [text, bytes] : sizes) {
    runtime.set_option("plain_room", text);
    EXPECT_EQ(runtime.option("plain_room").as_int, bytes) << text;
  }
  for (const char* text : {"", "M", "-1", "12Q", "1e30", "nan", "5MM"}) {
    EXPECT_TRUE(
        fails([&] { runtime.set_option("plain_room", text); }, TN_INVALID, {"is not a size"}))
        << text;
  }
}

TEST(Options, AWrongNameOrValueIsRefusedWithASuggestionAndChangesNothing) {
  const Runtime runtime = make_runtime();
  runtime.set_option("threads", "3");
  EXPECT_TRUE(
      fails([&] { runtime.set_option("treads", "1"); }, TN_INVALID, {"did you mean \"threads\""}));
  EXPECT_TRUE(fails([&] { runtime.set_option("threads", "0"); }, TN_INVALID, {"more than 0"}));
  EXPECT_TRUE(fails([&] { runtime.set_option("threads", "1.5"); }, TN_INVALID, {"whole number"}));
  EXPECT_TRUE(fails([&] { runtime.set_option("log_level", "warnin"); }, TN_INVALID,
                    {"did you mean \"warning\""}));
  EXPECT_EQ(runtime.threads(), 3);
}

TEST(Options, TwoRuntimesAreIndependent) {
  const Runtime first = make_runtime();
  const Runtime second = make_runtime();
  first.set_option("seed", "5");
  const Tensor held = Tensor::empty(first, DType::float32, {100});
  EXPECT_EQ(second.option("seed").as_int, 0);
  EXPECT_EQ(second.memory_usage().live, 0U);
}

TEST(Log, KeepsToItsLevelAndLeavesTextAsItIs) {
  const Runtime runtime = make_runtime();
  testing::internal::CaptureStderr();
  runtime.log(TN_LOG_INFO, "unseen");
  runtime.log(TN_LOG_WARNING, "{} %s");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "warning: {} %s\n");
}

}  // namespace
}  // namespace tenon::test
