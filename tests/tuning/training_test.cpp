// Freezing, tied weights, accumulation, and going on from a state.
#include <tenon/ops.hpp>
#include <tenon/trainer.hpp>

#include "plugins/importers/onnx/model_builder.hpp"
#include "support/memory_table.hpp"

namespace tenon::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

class FineTuning : public OnnxTest {
 protected:
  Tensor varied(const Shape& shape, double phase = 0) const {
    Numbers values(element_count(shape));
    for (size_t index = 0; index < values.size(); ++index)
      values[index] = std::sin(1.7 * static_cast<double>(index) + phase);
    return floats(shape, values);
  }

  /// From [batch,3] to 3 classes, with weights named as exporters name them. `val_2` is tied.
  Graph model(double dropout = 0) const {
    ModelBuilder b;
    b.input("x", {-1, 3});
    b.initializer("val_1", varied({3, 3}, 1));
    b.initializer("val_2", varied({3, 3}, 2));
    b.initializer("out.bias", varied({3}));
    b.initializer("rate", floats({}, {dropout}));
    b.node("Transpose", {"val_1"}, {"turned"});
    b.node("MatMul", {"x", "turned"}, {"a"}).set_name("/encoder/layer.0/MatMul");
    b.node("MatMul", {"a", "val_2"}, {"b"}).set_name("/encoder/layer.1/MatMul");
    b.node("Dropout", {"b", "rate"}, {"c"});
    b.node("Gemm", {"c", "val_2", "out.bias"}, {"y"}, Dict::of("transB", 1)).set_name("last");
    b.output("y");
    return load(b);
  }

  Dataset rows(const Shape& labels = {0, 1, 2, 2, 1, 0, 1}) const {
    return dataset_of(runtime_,
                      Dict::of("x", varied({std::ssize(labels), 3}), TN_LABELS, integers(labels)));
  }

  static Numbers weights_of(const Graph& graph,
                            const Names& names = {"val_1", "val_2", "out.bias"}) {
    Numbers all;
    for (const std::string& name : names)
      std::ranges::copy(graph.value(graph.find(name)).tensor().values<double>(),
                        std::back_inserter(all));
    return all;
  }

  /// The weights, and then each step's loss.
  Numbers outcome(const Dict& settings, const Dataset& data) const {
    const Trainer trainer(model(), settings);
    Numbers losses;
    trainer.add_listener(TN_ON_ITERATION,
                         [&](const tn_training_event& event) { losses.push_back(event.loss); });
    trainer.fit(data);
    Numbers all = weights_of(trainer.model());
    all.insert(all.end(), losses.begin(), losses.end());
    return all;
  }

  Names trained(const Dict& settings) const {
    Names names = Trainer(model(), settings).plan(rows()).at<Names>("trained");
    std::ranges::sort(names);
    return names;
  }

  static Dict state_of(const Trainer& trainer) {
    Dict state;
    check(tn_trainer_state(trainer.get(), state.out()));
    return state;
  }
};

TEST_F(FineTuning, GlobsMatchWeightsNodesAndModules) {
  EXPECT_THAT(trained(Dict::of("freeze", "val_*")), ElementsAre("out.bias"));
  EXPECT_THAT(trained(Dict::of("freeze", "last")), ElementsAre("val_1"));
  EXPECT_THAT(trained(Dict::of("freeze", "encoder.layer.0")), ElementsAre("out.bias", "val_2"));
  EXPECT_THAT(trained(Dict::of("freeze", Names{"*layer.0*", "out"})), ElementsAre("val_2"));
  EXPECT_THAT(trained(Dict::of("train_only", "encoder")), ElementsAre("val_1", "val_2"));
  EXPECT_THAT(trained(Dict::of("train_only", "encoder", "freeze", "val_1")), ElementsAre("val_2"));
}

TEST_F(FineTuning, AGlobThatMatchesNothingOrLeavesNothingIsAnError) {
  EXPECT_TRUE(fails(
      [&] {
        trained(Dict::of("freeze", Names{"out", "encodr"}));
      },
      TN_INVALID, {"freeze \"encodr\" matches no weight", "did you mean \"encoder\""}));
  EXPECT_TRUE(fails([&] { trained(Dict::of("train_only", "z*")); }, TN_INVALID, {"\"z*\""}));
  EXPECT_TRUE(fails([&] { trained(Dict::of("freeze", "*")); }, TN_INVALID, {"no weight that can"}));
}

TEST_F(FineTuning, FrozenWeightsKeepTheirBitsAndCostNoGradientOrState) {
  const Dict settings = Dict::of("optimizer", "adamw", "weight_decay", 10, "epochs", 3);
  const Trainer trainer(model(), settings.clone().set("freeze", "val_*"));
  trainer.fit(rows());
  EXPECT_EQ(weights_of(trainer.model(), {"val_1", "val_2"}),
            weights_of(model(), {"val_1", "val_2"}));
  EXPECT_NE(weights_of(trainer.model(), {"out.bias"}), weights_of(model(), {"out.bias"}));
  EXPECT_TRUE(state_of(trainer).has("optimizer/out.bias/mean"));
  EXPECT_FALSE(state_of(trainer).has("optimizer/val_1/mean"));
  EXPECT_EQ(std::ranges::count(trainer.plan(rows()).at<Names>("node_ops"), "matmul"), 3);
}

TEST_F(FineTuning, ATiedWeightGetsTheGradientOfBothItsUses) {
  const Graph graph = model();
  const Tensor tied = graph.value(graph.find("val_2")).tensor();
  const Numbers start = tied.values<double>();
  const auto loss_with = [&](double change) {
    Numbers moved = start;
    moved[1] += change;
    tied.assign(floats({3, 3}, moved));
    return Trainer(graph).evaluate(rows()).at<double>("loss");
  };
  const double slope = (loss_with(0.01) - loss_with(-0.01)) / 0.02;
  loss_with(0);
  Trainer(graph, Dict::of("optimizer", "sgd", "lr", 1)).fit(rows());
  EXPECT_NEAR(start[1] - tied.values<double>()[1], slope, 2e-3);
}

TEST_F(FineTuning, AccumulatedBatchesActAsOneHoweverManyOfTheirLabelsCount) {
  const Dataset data = rows({0, -100, -100, -100, 1, 2, 2, 0, -100, 1, 2});
  for (const char* optimizer : {"sgd", "adamw"}) {
    const Dict settings =
        Dict::of("optimizer", optimizer, "lr", 0.1, "clip_norm", 0.5, "epochs", 2, "shuffle", 0);
    EXPECT_THAT(outcome(settings.clone().set("batch_size", 2, "accumulate", 4), data),
                Pointwise(DoubleNear(1e-5), outcome(settings.clone().set("batch_size", 8), data)));
  }
}

TEST_F(FineTuning, ListenersSeeEachForwardPassButOnlyTheMeanGradient) {
  const auto heard = [&](const Dict& settings) {
    const Trainer trainer(model(), settings);
    Numbers values{0};
    trainer.add_listener(
        TN_ON_FORWARD | TN_ON_GRADIENTS,
        [&](const tn_training_event& event) {
          if (event.type == TN_ON_FORWARD) ++values[0];
          if (event.type == TN_ON_GRADIENTS)
            values.push_back(Dict(event.tensors).at<Tensor>("out.bias").values<double>()[0]);
        },
        {}, {"out.bias"});
    trainer.fit(rows());
    return values;
  };
  EXPECT_THAT(heard(Dict::of("batch_size", 3, "accumulate", 100)),
              ElementsAre(3, DoubleNear(heard({}).at(1), 1e-6)));
}

TEST_F(FineTuning, SingleStepsAccumulateToo) {
  const Trainer halves(model(), Dict::of("accumulate", 2));
  const Trainer whole(model());
  const Tensor x = varied({3, 3});
  halves.step(narrow(x, 0, 0, 2), integers({0, 1}));
  EXPECT_EQ(weights_of(halves.model()), weights_of(model()));
  halves.step(narrow(x, 0, 2, 1), integers({2}));
  whole.step(x, integers({0, 1, 2}));
  EXPECT_THAT(weights_of(halves.model()), Pointwise(DoubleNear(1e-6), weights_of(whole.model())));
}

TEST_F(FineTuning, DropoutNodesAreActiveInTrainingAlone) {
  const Trainer trainer(model(0.5), Dict::of("lr", 0));
  const double evaluated = trainer.evaluate(rows()).at<double>("loss");
  EXPECT_EQ(evaluated, Trainer(model()).evaluate(rows()).at<double>("loss"));
  const auto loss = [&] { return trainer.step(varied({7, 3}), integers({0, 1, 2, 2, 1, 0, 1})); };
  const double first = loss();
  EXPECT_GT(std::abs(first - evaluated), 1e-3);
  EXPECT_NE(loss(), first);
}

TEST_F(FineTuning, AProgramThatTakesItsOwnStepsCanGoOnFromAState) {
  const auto step = [&](const Trainer& trainer) { trainer.step(varied({2, 3}), integers({0, 2})); };
  const Trainer first(model(0.5));
  step(first);
  const Trainer second(model(0.5));
  check(tn_trainer_restore(second.get(), state_of(first).get(), nullptr, nullptr));
  step(first);
  step(second);
  EXPECT_EQ(weights_of(second.model()), weights_of(first.model()));
}

TEST_F(FineTuning, AStateCannotBeRestoredWhileTrainingIsUnderWay) {
  const Trainer trainer(model());
  trainer.add_listener(TN_ON_BETWEEN_STEPS, [&](const tn_training_event&) {
    check(tn_trainer_restore(trainer.get(), state_of(trainer).get(), nullptr, nullptr));
  });
  EXPECT_TRUE(fails([&] { trainer.fit(rows()); }, TN_INVALID, {"under way"}));
}

}  // namespace
}  // namespace tenon::test
