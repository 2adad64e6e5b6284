// tenon convert, and the flags that say how a model is run.
#include "launcher.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(Launcher, ConvertsToTnnAndBackWithoutLoss) {
  tenon("convert model.onnx direct.onnx");
  tenon("convert model.onnx model.tnn");
  tenon("convert model.tnn back.onnx");
  EXPECT_EQ(read_file(dir / "back.onnx"), read_file(dir / "direct.onnx"));
  tenon("convert model.tnn copy --exporter tnn");
  EXPECT_EQ(read_file(dir / "copy"), read_file(dir / "model.tnn"));
  EXPECT_EQ(tenon("run copy --input x.npy"), tenon("run model.onnx --input x.npy"));
  EXPECT_THAT(tenon("inspect model.tnn"), HasSubstr("[batch,2]"));
}

TEST_F(Launcher, ConvertRefusesWhatItCannotDoAndWritesNothing) {
  EXPECT_TRUE(refuses("convert model.onnx", 2, {"a file to write"}));
  EXPECT_TRUE(refuses("convert model.onnx out.tnn more.tnn", 2, {"\"more.tnn\""}));
  EXPECT_TRUE(refuses("convert model.onnx out.tnn --exporter tmm", 2, {"\"tmm\""}));
  EXPECT_TRUE(refuses("convert model.onnx out.bin", 1, {".onnx", ".tnn"}));
  EXPECT_TRUE(refuses("convert model.onnx absent/out.tnn", 1, {"absent/out.tnn"}));
  EXPECT_TRUE(refuses("convert model.onnx out.tnn --fetch nothing", 1, {"\"nothing\""}));
  EXPECT_FALSE(exists("out.tnn"));
}

TEST_F(Launcher, TrainingOnFromATnnFileEqualsTrainingOnFromItsSource) {
  tenon("convert model.onnx model.tnn");
  const std::string training = " --data data.npz --optimizer sgd --lr 0.1 --steps 3 --save ";
  tenon("train model.onnx" + training + "expected.tnn");
  tenon("train model.tnn" + training + "model.tnn");
  EXPECT_EQ(read_file(dir / "model.tnn"), read_file(dir / "expected.tnn"));
}

TEST_F(Launcher, ChoosesItsOutputsByFlagsOrAsTheFileSays) {
  tenon("run model.onnx --input x.npy --outputs both --fetch x --output both.npz");
  EXPECT_THAT(read_tensors(runtime, dir / "both.npz").keys(), ElementsAre("y", "x"));
  tenon("run model.onnx --input x.npy --outputs all --output all.npz");
  EXPECT_THAT(read_tensors(runtime, dir / "all.npz").keys(), ElementsAre("y", "w", "x", "hidden"));
  tenon("convert model.onnx inner.tnn --fetch hidden");
  EXPECT_THAT(tenon("run inner.tnn --input x.npy"), HasSubstr("hidden"));
  EXPECT_THAT(tenon("run inner.tnn --input x.npy --outputs final"), Not(HasSubstr("hidden")));
  tenon("convert inner.tnn inner.onnx");
  EXPECT_THAT(tenon("run inner.onnx --input x.npy"), HasSubstr("hidden"));
  EXPECT_TRUE(refuses("run model.onnx --input x.npy --outputs named", 2, {"--fetch"}));
  EXPECT_TRUE(refuses("run model.onnx --input x.npy --outputs some", 2, {"\"some\""}));
}

TEST_F(Launcher, OverridesAWeightWhole) {
  write("w.npy", Dict::of("", Tensor::filled(runtime, DType::float32, {2, 3}, 5)));
  tenon("run model.onnx --input x.npy --input w=w.npy --rows 1 --output y.npy");
  EXPECT_THAT(read("y.npy").values<float>(), ElementsAre(5, 5, 5));
}

TEST_F(Launcher, StopsAtANanInARunOrAStepAndTimesTheNodes) {
  write_model("root.onnx", {"Sqrt"});
  EXPECT_TRUE(refuses("run root.onnx --input x.npy --stop-at nan", 1, {"(sqrt) gave NaN"}));
  for (const char* executor : {"graph", "eager"}) {
    EXPECT_TRUE(
        refuses(cat("train root.onnx --data data.npz --stop-at either --executor ", executor), 1,
                {"(sqrt) gave NaN"}));
  }
  EXPECT_TRUE(refuses("run root.onnx --input x.npy --stop-at zero", 2, {"--stop-at", "infinity"}));
  const std::string training = "train model.onnx --data data.npz --steps 3";
  EXPECT_EQ(tenon(training + " --stop-at either"), tenon(training));

  const Finished timed =
      shell(tenon_line("run root.onnx --input x.npy --timings --execution sequential"));
  EXPECT_EQ(timed.status, 0);
  EXPECT_THAT(timed.err, HasSubstr("hidden_node ("));
}

}  // namespace
}  // namespace tenon::test
