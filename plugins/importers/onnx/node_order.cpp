#include "node_order.hpp"

#include <tenon_onnx.pb.h>

#include <tenon/error.hpp>
#include <unordered_map>

#include "scopes.hpp"

namespace tenon::onnx {

std::vector<const NodeProto*> running_order(const GraphProto& graph) {
  std::unordered_map<std::string_view, int> producers;
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& output : graph.node(index).output()) {
      if (!output.empty()) producers.emplace(output, index);
    }
  }

  // Depth first, with a stack of our own, since a chain may be very long.
  enum class State : uint8_t { unseen, waiting, placed };
  struct Visit {
    int node;
    int next_input;
    std::vector<std::string> outer;  ///< what its subgraphs read, which counts as further inputs
  };
  std::vector<State> states(graph.node_size(), State::unseen);
  std::vector<Visit> stack;
  std::vector<const NodeProto*> order;
  const auto visit = [&](int index) {
    if (states[index] == State::placed) return;
    if (states[index] == State::waiting) {
      fail(TN_INVALID, "the graph has a cycle: ", describe(graph.node(index)),
           " depends on its own result");
    }
    states[index] = State::waiting;
    stack.push_back({index, 0, outer_names(graph.node(index))});
  };
  for (int root = 0; root < graph.node_size(); ++root) {
    visit(root);
    while (!stack.empty()) {
      Visit& top = stack.back();
      const NodeProto& node = graph.node(top.node);
      if (const int next = top.next_input++; next < node.input_size() + std::ssize(top.outer)) {
        const auto producer = producers.find(
            next < node.input_size() ? node.input(next) : top.outer[next - node.input_size()]);
        if (producer != producers.end()) visit(producer->second);
      } else {
        states[top.node] = State::placed;
        order.push_back(&node);
        stack.pop_back();
      }
    }
  }
  return order;
}

std::string describe(const NodeProto& node) {
  if (node.name().empty() && node.output_size() > 0) {
    return cat("the ", node.op_type(), " node that gives ", quote(node.output(0)));
  }
  return cat("node ", quote(node.name()), " (", node.op_type(), ')');
}

}  // namespace tenon::onnx
