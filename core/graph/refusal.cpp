#include "graph/refusal.hpp"

namespace tenon::core {
namespace {

std::string breakdown(const Dict& report, const MemoryUse& use, uint64_t minimum) {
  const auto variables = report.at<uint64_t>("variable_bytes", 0);
  const auto working = report.at<uint64_t>("minimum_arena_bytes", 0);
  const uint64_t state = std::min(use.state_bytes, variables);
  std::vector<std::string> parts;
  const auto add = [&](const char* what, uint64_t bytes) {
    if (bytes) parts.push_back(cat(what, ' ', byte_text(bytes)));
  };
  add("weights", variables - state);
  add("optimizer state", state);
  add("data and the rest", minimum - std::min(minimum, variables + working));
  add("working memory", working);
  std::string text = join(parts);
  if (report.has("largest_op")) {
    text += cat("; the largest op, ", report.at<std::string>("largest_op"), ", touches ",
                byte_text(report.at<uint64_t>("largest_op_bytes", 0)));
  }
  return text;
}

/// Each is offered only if what it shrinks is a good part of what is missing.
std::string advice(const Dict& report, const MemoryUse& use, uint64_t missing) {
  std::vector<std::string> ways;
  // Accumulating keeps a sum as large as the weights.
  const auto working = report.at<uint64_t>("minimum_arena_bytes", 0);
  const uint64_t price =
      use.is_training ? report.at<uint64_t>("variable_bytes", 0) -
                            std::min(use.state_bytes, report.at<uint64_t>("variable_bytes", 0))
                      : 0;
  if (use.batch_rows > 1 && working > price && working - price >= missing / 4) {
    ways.emplace_back(use.is_training
                          ? "a smaller --batch-size with --accumulate needs less working memory"
                          : "a smaller --batch-size needs less working memory");
  }
  if (use.state_bytes > 0 && use.state_bytes >= missing / 8)
    ways.emplace_back("weights under --freeze need no optimizer state");
  return ways.empty() ? "" : cat("; ", join(ways, ", and "));
}

}  // namespace

void check_budget(const Graph& model, const Dict& report, const MemoryUse& use) {
  const RuntimeRef runtime = model.runtime();
  const uint64_t budget = tn_device_budget(runtime.host());
  auto minimum = report.at<uint64_t>("minimum_bytes", 0);
  if (runtime.option("memory_survey").as_int) {
    minimum = std::max(minimum, runtime.memory_usage().peak);  // loading counts too
  } else if (!budget || minimum <= budget) {
    return;
  }
  const std::string verdict = budget && minimum > budget
                                  ? cat("the memory budget of ", byte_text(budget), " is too small")
                                  : "memory_survey is on, so nothing is run";
  fail(TN_OUT_OF_MEMORY, verdict, ": ", model.source(), " needs at least ", minimum, " bytes (",
       byte_text(minimum), "): ", breakdown(report, use, minimum),
       advice(report, use, minimum - std::min(minimum, budget)));
}

}  // namespace tenon::core
