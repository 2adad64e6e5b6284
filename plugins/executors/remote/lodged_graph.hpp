// A graph that a server holds for us.
#pragma once

#include <tenon/graph.hpp>

#include "delivery.hpp"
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

  /// As the server has it: every input has a name.
  const Graph& graph() const { return graph_; }

  /// Makes a call that needs the graph and changes nothing, and returns the response.
  std::string call(const char* method, v1::ExecuteRequest request, const Patience& patience);

 private:
  std::vector<uint64_t> versions() const;
  void start_sending(const Patience& patience);
  Reply send(const Patience& patience);

  Server& server_;
  const Graph graph_;
  std::string name_;  ///< random, so that no other client's graph ever has it
  Tensors variables_;
  std::optional<std::vector<uint64_t>> sent_;  ///< the variables' versions, if the server has it
  std::optional<Delivery> delivery_;  ///< from its start until a run has seen it succeed or fail
  std::vector<uint64_t> delivered_;   ///< the versions in that
  bool is_name_spoiled_ = false;      ///< an old delivery may yet be registered under it
};

}  // namespace tenon::serving
