// The registered graphs, as the bytes of their files. Safe from any thread.
#pragma once

#include <map>
#include <mutex>

#include "quota.hpp"
#include "settings.hpp"

namespace tenon::serving {

/// It keeps its room for as long as anything holds it: while it arrives, and once it is replaced.
struct StoredGraph {
  uint64_t id;
  std::string name;
  std::string label;
  bool is_temporary;
  bool may_replace;
  Quota::Share room;
  std::string file{};
  std::string signature{};  ///< see inference.hpp
  uint64_t version = 0;
  mutable std::atomic<int> workers_killed = 0;  ///< for not stopping while they ran it
};

using GraphPtr = std::shared_ptr<const StoredGraph>;

class GraphStore {
 public:
  struct Wish {
    std::string name;
    uint64_t size;
    std::string label{};
    bool is_temporary = false;
    bool may_replace = false;
  };

  explicit GraphStore(const Limits& limits) : limits_(limits), room_(limits.graph_bytes) {}

  /// A graph whose file is still empty. Refuses now what publish() plainly would.
  std::shared_ptr<StoredGraph> reserve(const Wish& wish);
  /// Gives it its version. From then on it must not change.
  void publish(const std::shared_ptr<StoredGraph>& graph);
  void forget(const std::string& name);

  /// Refuses a name that it does not know, as forget() does.
  GraphPtr find(const std::string& name);
  std::vector<GraphPtr> all() const;

 private:
  struct Entry {
    GraphPtr graph;
    uint64_t last_use;
  };

  void check_name_is_free(const std::string& name, bool may_replace) const;
  bool drop_a_temporary();

  const Limits& limits_;
  Quota room_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  uint64_t ticks_ = 0;
};

}  // namespace tenon::serving
