// A graph that a server holds for us.
#pragma once

#include <tenon/graph.hpp>

#include "server.hpp"

namespace tenon::serving {

/// It is sent when it is first needed, and again once a variable has changed or the server has lost
/// it, as it does by restarting.
class LodgedGraph {
 public:
  LodgedGraph(Server& server, const Graph& graph);
  LodgedGraph(const LodgedGraph&) = delete;
  LodgedGraph& operator=(const LodgedGraph&) = delete;
  ~LodgedGraph();

  /// What the server knows it by. Random, so that no other client's graph ever has it.
  const std::string& name() const { return name_; }
  /// As the server has it: every input has a name.
  const Graph& graph() const { return graph_; }

  /// Makes a call that needs the graph and changes nothing, and returns the response.
  std::string call(const char* method, const std::string& request, const Patience& patience);

 private:
  std::vector<uint64_t> versions() const;
  Reply send(const Patience& patience);

  Server& server_;
  const Graph graph_;
  const std::string name_;
  Tensors variables_;
  std::optional<std::vector<uint64_t>> sent_;  ///< the variables' versions, if the server has it
};

}  // namespace tenon::serving
