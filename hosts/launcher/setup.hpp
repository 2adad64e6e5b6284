// From flags to the runtime, the settings and the files that they name.
#pragma once

#include <optional>
#include <tenon/model.hpp>
#include <tenon/trainer.hpp>

#include "common/startup.hpp"
#include "rank.hpp"

namespace tenon::launcher {

/// With its options set and every spec checked, so that a wrong one is found before any file is
/// read.
Runtime start_runtime(const Arguments& arguments);

/// As with_open_batch(), but only if these inputs have another number of rows than it declares.
Graph with_batch_of(const Dict& inputs, const Graph& model);

/// Those of --outputs and --fetch, as a session takes them.
Dict output_settings(const Arguments& arguments);

/// Those of --listener, and of the flags that stand for one.
std::vector<std::string> listener_specs(const Arguments& arguments);

/// That of --eval-data.
std::optional<Dataset> open_held_out(const Arguments& arguments, RuntimeRef runtime);

/// What training, evaluating and planning all start from.
struct Job {
  Dict settings;
  Runtime runtime;
  const Rank& rank;
  Dataset data;
  Graph model;
};

/// Runs `body` as this process's part of a command, which is named if --data is missing.
void with_job(const Arguments& arguments, std::string_view command,
              const std::function<void(const Job&)>& body);

}  // namespace tenon::launcher
