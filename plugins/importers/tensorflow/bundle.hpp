// A tensor bundle, in which a SavedModel keeps its variables: PREFIX.index is a sorted table that
// says where in PREFIX.data-00000-of-00001 and its like each tensor lies.
#pragma once

#include <map>
#include <tenon/tensor.hpp>

namespace tenon::tensorflow {

class Bundle {
 public:
  /// With `verifies`, each tensor's checksum is checked when it is asked for.
  Bundle(RuntimeRef runtime, std::string prefix, bool verifies);

  bool has(const std::string& key) const { return entries_.contains(key); }
  /// Mapped from its file.
  Tensor tensor(const std::string& key) const;

 private:
  RuntimeRef runtime_;
  std::string prefix_;
  bool verifies_;
  int32_t shard_count_ = 0;
  std::map<std::string, std::string> entries_;  ///< each a BundleEntry, not yet parsed
};

}  // namespace tenon::tensorflow
