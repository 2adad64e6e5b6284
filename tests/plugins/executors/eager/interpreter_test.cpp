#include <cstdlib>
#include <tenon/memory_manager.hpp>
#include <tenon/trace.hpp>
#include <tenon/workspace.hpp>
#include <thread>

#include "fixture.hpp"

namespace tenon::test {
namespace {

class Interpreter : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, Interpreter, each_backend(), backend_name);

TEST_P(Interpreter, AnOpGivesADeferredTensorOfKnownTypeAndShape) {
  const Tensor sum = reshape(filled(1), {2, -1}) + filled(2, 1);
  EXPECT_TRUE(sum.is_deferred());
  EXPECT_EQ(to_string(sum), "float32[2,4096]");
  EXPECT_THAT(sum.values<float>(), Each(3));
  EXPECT_TRUE(sum.to_host().is_data());
}

TEST_P(Interpreter, ViewsTakeNoMemoryAndReadInRowMajorOrder) {
  set("enable_host_compute", 0);
  const Tensor matrix = reshape(-floats({1, 2, 3, 4, 5, 6}), {2, 3});
  const uint64_t before = usage().live;
  const Tensor turned = transpose(matrix);
  const Tensor corner = narrow(turned, 0, 1, 2);
  EXPECT_EQ(usage().live, before);
  EXPECT_THAT(corner.values<float>(), ElementsAre(-2, -5, -3, -6));
  EXPECT_THAT(reshape(turned, {6}).values<float>(), ElementsAre(-1, -4, -2, -5, -3, -6));
}

TEST_P(Interpreter, WhatNoBackendTakesIsLoweredToTensorsOfItsOwn) {
  const Tensor x = -floats({1, 2});
  EXPECT_THAT(custom("cube", x).values<float>(), ElementsAre(-1, -8));
  EXPECT_FALSE(dropout(x, 0.5).is(x));
  EXPECT_TRUE(fails([&] { wait(custom("opaque", x)); }, TN_UNSUPPORTED, {"test.opaque"}));
  EXPECT_TRUE(fails([&] { wait(custom("liar", x)); }, TN_INTERNAL, {"the lowering of liar"}));
}

TEST_P(Interpreter, AnOpReadsAVariableAsItWasWhenIssued) {
  const Tensor variable = Tensor::variable("v", filled(1));
  Tensors seen;
  for (int step = 0; step < 3; ++step) {
    seen.push_back(variable * 10);
    variable.assign(variable + 1);
  }
  EXPECT_TRUE(variable.snapshot().is_deferred());
  for (int step = 0; step < 3; ++step)
    EXPECT_THAT(seen[step].values<float>(), Each(10 + 10 * step));
  EXPECT_THAT(variable.values<float>(), Each(4));
}

TEST_P(Interpreter, ATensorThatWasReadOrIsStillHeldIsNeverWrittenOver) {
  const Tensor data = filled(1);
  Tensor x = data + 1;
  const Tensor view = narrow(x, 0, 0, 2);
  Tensor y = x + 1;
  x = {};
  const Tensor shown = y.to_host();
  y = std::exchange(y, {}) + 1;
  EXPECT_THAT(y.values<float>(), Each(4));
  EXPECT_THAT(shown.values<float>(), Each(3));
  EXPECT_THAT(view.values<float>(), Each(2));
  EXPECT_THAT(data.values<float>(), Each(1));
}

TEST_P(Interpreter, AtLevelTwoEveryErrorArrivesAtAReadOrAWait) {
  const Tensor bad = filled(1, 2) + filled(1, 3);
  const Tensor dependant = matmul(exp(bad), bad);
  const Tensor variable = Tensor::variable("v", filled(0, 3));
  const std::vector<std::string> message{"add", "[2] and [3]"};
  EXPECT_TRUE(fails([&] { wait(runtime); }, TN_INVALID, message));
  wait(runtime);
  EXPECT_TRUE(fails([&] { dependant.to_host(); }, TN_INVALID, message));
  EXPECT_TRUE(fails([&] { variable.assign(bad); }, TN_INVALID, message));
}

TEST_P(Interpreter, AtLevelOneOnlyShapeErrorsArriveAtTheCall) {
  set("async_level", 1);
  EXPECT_TRUE(fails([&] { filled(1, 2) + filled(1, 3); }, TN_INVALID, {"[2] and [3]"}));
  const Tensor outside = gather(filled(1), index(large));
  EXPECT_TRUE(fails([&] { wait(outside); }, TN_INVALID, {"gather"}));
}

TEST_P(Interpreter, AtLevelZeroEveryErrorArrivesAtTheCallAndOnlyThere) {
  set("async_level", 0);
  EXPECT_TRUE(fails([&] { filled(1, 2) + filled(1, 3); }, TN_INVALID, {"[2] and [3]"}));
  EXPECT_TRUE(fails([&] { gather(filled(1), index(large)); }, TN_INVALID, {"gather"}));
  wait(runtime);
}

TEST_P(Interpreter, AFailurePoisonsItsDependantsAndOtherWorkGoesOn) {
  const Tensor table = filled(2) + 1;
  const Tensor bad = [&] {
    const ModeScope label = labelled(runtime, "lookup");
    return gather(table, index(large));
  }();
  const Tensor dependant = reshape(table * bad, {2, -1});
  const Tensor other = table * table;
  EXPECT_THAT(other.values<float>(), Each(9));
  EXPECT_TRUE(
      fails([&] { dependant.to_host(); }, TN_INVALID, {"node \"lookup\" (gather)", "8192"}));
  wait(runtime);
}

TEST_P(Interpreter, AThreadHearsOnlyOfItsOwnFailures) {
  gather(filled(1), index(large));
  std::thread([&] { EXPECT_NO_THROW(wait(runtime)); }).join();
  EXPECT_TRUE(fails([&] { wait(runtime); }, TN_INVALID, {"gather"}));
}

TEST_P(Interpreter, SmallOpsRunOnTheCallingThreadUnlessThatIsOff) {
  const Tensor small = floats({1, 2}) * 2 + 1;
  EXPECT_EQ(small.device(), runtime.host());
  EXPECT_EQ(figure("host_ops"), 2);
  wait(filled(1) + 1);
  set("enable_host_compute", 0);
  EXPECT_THAT((small + 1).values<float>(), ElementsAre(4, 6));
  EXPECT_EQ(figure("host_ops"), 2);
  EXPECT_EQ(figure("ops"), 4);
}

TEST_P(Interpreter, KernelsAreKeptByAttributesShapesAndLayoutsUpToABound) {
  set("interpreter", "eager:kernels=6");
  const Tensor square = Tensor::from<float>(runtime, {2, 2}, {1, 2, 3, 4});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(sum(square, {0}).values<float>(), ElementsAre(4, 6));
    EXPECT_THAT(sum(square, {1}).values<float>(), ElementsAre(3, 7));
    EXPECT_THAT(sum(transpose(square), {1}).values<float>(), ElementsAre(4, 6));
    EXPECT_EQ(figure("cached_kernels"), 4);
  }
  for (int64_t size = 1; size < 20; ++size) EXPECT_EQ(sum(filled(1, size)).item(), size);
  EXPECT_EQ(figure("cached_kernels"), 6);
}

TEST_P(Interpreter, AnOpTakesItsWorkspaceWhenIssuedAndAVariableOutlivesIt) {
  const Workspace workspace(runtime, {.name = "step", .device = backend_at(runtime).device});
  const Tensor variable = Tensor::variable("v", filled(0));
  Tensor stale;
  for (int cycle = 0; cycle < 3; ++cycle) {
    const WorkspaceScope scope(workspace);
    stale = variable + 1;
    variable.assign(stale);
  }
  EXPECT_GE(workspace.info().used, large_bytes);
  EXPECT_THAT(variable.values<float>(), Each(3));
  EXPECT_TRUE(fails([&] { stale.to_host(); }, TN_INVALID, {"step"}));
  EXPECT_TRUE(fails([&] { wait(stale + 1); }, TN_INVALID, {"add", "step"}));
}

TEST_P(Interpreter, CollectingFreesAResultButNotAVariableMadeFromIt) {
  const Tensor lost = filled(1) + 1;
  const Tensor kept = lost + 1;
  const Tensor variable = Tensor::variable("v", kept);
  const uint64_t before = usage().live;
  collect({lost, kept});
  EXPECT_EQ(usage().live, before - large_bytes);
  EXPECT_TRUE(fails([&] { (lost * 2).to_host(); }, TN_INVALID, {"collected"}));
  EXPECT_TRUE(fails([&] { kept.to_host(); }, TN_INVALID, {"collected"}));
  EXPECT_THAT(variable.values<float>(), Each(3));
}

TEST_P(Interpreter, ADeferredTensorBecomesAConstantOfATrace) {
  const Tensor offset = floats({1, 2}) * 2;
  Trace trace(runtime);
  trace.output("y", trace.input("x", offset) + offset);
  EXPECT_THAT(trace.finish().replay({&offset, 1})[0].values<float>(), ElementsAre(4, 8));
}

TEST_P(Interpreter, TensorsOutliveTheProgramsHoldOnTheRuntime) {
  std::atomic<bool> released = false;
  const std::vector<float> elements(large, 2);
  const auto note = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
  Tensor x;
  check(tn_tensor_borrow(runtime.get(), elements.data(), TN_FLOAT32, &large, 1, note, &released,
                         x.out()));
  runtime = make_runtime();
  x = x * x;
  EXPECT_THAT((x + 1).values<float>(), Each(5));
  x = {};
  EXPECT_TRUE(released);
}

TEST_P(Interpreter, ABorrowedBuffersCallbackMayReleaseADeferredTensor) {
  const std::vector<float> elements(large, 2);
  const auto release = [](void* tensor) { delete static_cast<Tensor*>(tensor); };
  Tensor x;
  check(tn_tensor_borrow(runtime.get(), elements.data(), TN_FLOAT32, &large, 1, release,
                         new Tensor(-filled(1)), x.out()));
  x = reshape(x, {2, -1});
  wait(x);
  x = {};
  EXPECT_EQ(usage().live, 0);
}

class InterpreterOptions : public EagerTest {};

TEST_F(InterpreterOptions, AFallbackIsCountedAndLoggedOnce) {
  set("backend", "partial;reference");
  testing::internal::CaptureStderr();
  EXPECT_THAT(cumsum(-cumsum(-floats({1, 2}), 0), 0).values<float>(), ElementsAre(1, 4));
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, testing::HasSubstr("cumsum of float32 falls back"));
  EXPECT_EQ(std::ranges::count(log, '\n'), 1);
  EXPECT_EQ(figure("fallback_ops"), 2);
}

TEST_F(InterpreterOptions, ABackendsOwnLayoutOutlivesItsChoice) {
  set("backend", "partial;reference");
  const Tensor x = -floats({1, 2, 3});
  set("backend", "reference");
  EXPECT_THAT(cumsum(x, 0).values<float>(), ElementsAre(-1, -3, -6));
  set_to_zero(x);
  EXPECT_THAT(x.values<float>(), Each(0));
}

TEST_F(InterpreterOptions, WithNoInterpreterOpsGiveDataAtOnce) {
  set("interpreter", "none");
  EXPECT_EQ((floats({1, 2}) * 2).data<float>()[1], 4);
}

TEST_F(InterpreterOptions, AnUncaughtFailureEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  set("catch_worker_execption", 0);
  EXPECT_EQ(runtime.option_text("catch_worker_exception"), "0");
  EXPECT_DEATH(wait(gather(filled(1), index(large))), "gather");
}

TEST_F(InterpreterOptions, MegEnginesVariablesAreReadUnlessOursAreSet) {
  const char* const cases[][3] = {
      {"async_level", "MEGENGINE_INTERP_ASYNC_LEVEL", "1"},
      {"catch_worker_exception", "MEGENGINE_CATCH_WORKER_EXEC", "0"},
      {"catch_worker_exception", "TENON_CATCH_WORKER_EXECPTION", "0"},
      {"enable_host_compute", "MEGENGINE_HOST_COMPUTE", "0"},
      {"record_computing_path", "MEGENGINE_RECORD_COMPUTING_PATH", "1"},
      {"enable_drop", "MEGENGINE_ENABLE_DROP", "1"},
      {"enable_dtr_auto_drop", "MEGENGINE_DTR_AUTO_DROP", "1"},
      {"dtr_eviction_threshold", "MEGENGINE_DTR_EVICTION_THRESHOLD", "2GiB"},
      {"dtr_evictee_minimum_size", "MEGENGINE_DTR_EVICTEE_MINIMUM_SIZE", "4096"},
      {"enable_dtr_sqrt_sampling", "MEGENGINE_DTR_SQRT_SAMPLING", "1"},
      {"max_recompute_time", "MEGENGINE_MAX_RECOMP_TIME", "7"}};
  for (const auto& [option, variable, value] : cases) {
    setenv(variable, value, 1);
    EXPECT_EQ(Runtime({.only_listed = true}).option_text(option), value);
    const tn_option_state ours = runtime.option(option);
    setenv(ours.environment, ours.option->default_value, 1);
    EXPECT_EQ(Runtime({.only_listed = true}).option_text(option), ours.option->default_value);
    unsetenv(variable);
    unsetenv(ours.environment);
  }
  EXPECT_TRUE(fails([&] { set("async_level", 3); }, TN_INVALID, {"async_level"}));
}

}  // namespace
}  // namespace tenon::test
