// tenon run
#include <unistd.h>

#include <chrono>

#include "audience.hpp"
#include "commands.hpp"
#include "interrupts.hpp"
#include "setup.hpp"
#include "summary.hpp"

namespace tenon::launcher {
namespace {

/// [NAME=]FILE. A file that exists may have "=" in its own path.
std::pair<std::string, std::string> split_input(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || access(text.c_str(), F_OK) == 0) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Tensor first_rows(const Tensor& tensor, int64_t rows) {
  if (tensor.rank() == 0 || tensor.dim(0) <= rows) return tensor;
  Shape shape = tensor.shape();
  shape[0] = rows;
  return Tensor::view(tensor.buffer(), tensor.info().byte_offset, tensor.dtype(), shape,
                      to_shape(tensor.strides()));
}

Dict read_inputs(const Arguments& arguments, const Graph& model, int64_t rows) {
  Dict inputs;
  for (const std::string& text : arguments.all("input")) {
    const auto [name, path] = split_input(text);
    const Dict found = read_tensors(model.runtime(), path, name, arguments.text("dataset"), model);
    for (const std::string& key : found.keys()) {
      if (inputs.has(key.c_str())) {
        throw UsageError(key.empty() ? "several inputs have no name; give each as --input NAME=FILE"
                                     : cat("the input ", quote(key), " is given twice"));
      }
      inputs.set(key.c_str(), first_rows(found.at<Tensor>(key.c_str()), rows));
    }
  }
  return inputs;
}

int64_t row_count(const Dict& inputs) {
  if (inputs.size() == 0) return 1;
  const auto first = inputs.at<Tensor>(inputs.entry(0).key);
  return first.rank() > 0 ? first.dim(0) : 1;
}

/// Returns the last run's outputs.
Dict run_repeatedly(const Session& session, const Dict& inputs, int64_t times,
                    const Audience& audience) {
  using Clock = std::chrono::steady_clock;
  auto event = sized<tn_training_event>();
  event.type = TN_ON_ITERATION;
  event.total_iterations = times;
  event.rows = row_count(inputs);

  Dict outputs;
  for (auto last = Clock::now(); event.iteration < times; ++event.iteration) {
    outputs = {};  // one run's memory at a time
    outputs = session.run(inputs);
    const auto now = Clock::now();
    event.milliseconds = std::chrono::duration<double, std::milli>(now - last).count();
    last = now;
    audience.tell(event);
    check_interrupt();
  }
  return outputs;
}

}  // namespace

void run(const Arguments& arguments) {
  const int64_t times = arguments.count("repeat", 1);
  const int64_t rows = arguments.count("rows", INT64_MAX);
  const int64_t top = arguments.count("top", 0);
  const Runtime runtime = start_runtime(arguments);
  const Graph model = load_model(runtime, arguments.model, arguments.text("importer"));
  const Dict inputs = read_inputs(arguments, model, rows);
  const Session session(arguments.has("fetch") ? model.select(arguments.all("fetch")) : model);
  const Audience audience(runtime, arguments);

  const InterruptScope running;
  const Dict outputs = run_repeatedly(session, inputs, times, audience);
  if (!audience.empty()) audience.tell_end(session.plan(inputs));

  if (arguments.has("output")) write_tensors(runtime, arguments.text("output"), outputs);
  if (top > 0) {
    require(outputs.size() > 0, model.source(), " has no output to take classes from");
    const char* name = outputs.entry(0).key;
    print_top_classes(name, outputs.at<Tensor>(name), top);
  } else if (!arguments.has("output")) {
    print_tensors(outputs);
  }
}

}  // namespace tenon::launcher
