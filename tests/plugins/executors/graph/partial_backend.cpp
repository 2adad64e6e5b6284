// A backend that takes float32 neg alone, and keeps its results in a layout of its own: backwards.
// It claims any two as a group, whatever lies between them.
#include <tenon/plugin/backend.hpp>

namespace tenon {
namespace {

class Negation final : public Kernel {
 public:
  std::vector<std::pair<int, int>> pairs;  ///< places of an input and of its output

  void launch(const Launch& launch) override {
    for (const auto& [from, to] : pairs) {
      const float* input = launch.in<float>(from);
      std::transform(input, input + inputs[from].bytes / sizeof(float), launch.out<float>(to),
                     [](float value) { return -value; });
    }
  }
};

class Reversal final : public Kernel {
 public:
  void launch(const Launch& launch) override {
    std::reverse_copy(launch.in<float>(0), launch.in<float>(0) + inputs[0].bytes / sizeof(float),
                      launch.out<float>());
  }
};

class Partial final : public Backend {
 public:
  std::vector<NodeId> claim(const Graph& graph, NodeId node,
                            std::span<const uint8_t> taken) override {
    if (!graph.node(node).is("neg")) return {};
    for (NodeId other = node + 1; other < graph.node_count(); ++other) {
      if (!taken[other] && graph.node(other).is("neg") &&
          graph.node(other).input(0) != graph.node(node).output())
        return {node, other};
    }
    return {node};
  }

  std::unique_ptr<Kernel> prepare(const Group& group) override {
    const auto backwards = [](const Value& value) {
      return Layout{1, {}, element_count(value.shape()) * sizeof(float)};
    };
    auto kernel = std::make_unique<Negation>();
    for (size_t index = 0; index < group.inputs().size(); ++index)
      kernel->inputs.push_back(backwards(group.input(index)));
    for (size_t index = 0; index < group.nodes().size(); ++index) {
      kernel->outputs.push_back({backwards(group.output(index))});
      kernel->pairs.emplace_back(group.input_index(group.node(index).input(0)), index);
    }
    return kernel;
  }

  std::unique_ptr<Kernel> convert(const Conversion& conversion) override {
    if (conversion.from.tag == conversion.to.tag) return nullptr;
    require((conversion.from.tag ? conversion.to : conversion.from).is_row_major(conversion.shape),
            "only from and to row-major");
    return std::make_unique<Reversal>();
  }
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN("partial", "1.0", registrar) { registrar.add<tenon::Partial>("partial", "Takes neg"); }
