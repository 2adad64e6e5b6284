// tenon run
#include <chrono>
#include <iostream>
#include <optional>

#include "audience.hpp"
#include "commands.hpp"
#include "common/interrupts.hpp"
#include "inputs.hpp"
#include "predictions.hpp"
#include "setup.hpp"
#include "summary.hpp"

namespace tenon::launcher {
namespace {

int64_t row_count(const Dict& inputs) {
  if (inputs.size() == 0) return 1;
  const auto first = inputs.at<Tensor>(inputs.entry(0).key);
  return first.rank() > 0 ? first.dim(0) : 1;
}

/// Returns the last run's outputs.
Dict run_repeatedly(const Session& session, const Dict& inputs, const RunRequest& request,
                    int64_t times, const Audience& audience) {
  using Clock = std::chrono::steady_clock;
  auto event = sized<tn_training_event>();
  event.type = TN_ON_ITERATION;
  event.total_iterations = times;
  event.rows = row_count(inputs);

  Dict outputs;
  for (auto last = Clock::now(); event.iteration < times; ++event.iteration) {
    outputs = {};  // one run's memory at a time
    outputs = session.run(inputs, request);
    const auto now = Clock::now();
    event.milliseconds = std::chrono::duration<double, std::milli>(now - last).count();
    last = now;
    audience.tell(event);
    check_interrupt();
  }
  return outputs;
}

/// Copies one image's outputs to their place among those of `count` images.
void gather(const Dict& outputs, int64_t index, int64_t count, Dict& all) {
  for (const std::string& name : outputs.keys()) {
    const auto part = outputs.at<Tensor>(name.c_str());
    Shape shape = part.shape();
    if (shape.empty() || shape[0] != 1) shape.insert(shape.begin(), 1);
    shape[0] = count;
    if (index == 0) all.set(name.c_str(), Tensor::empty(part.runtime(), part.dtype(), shape));
    const auto whole = all.at<Tensor>(name.c_str());
    require(whole.shape() == shape, quote(name),
            " has another shape for each image; give one at a time");
    std::copy_n(static_cast<const char*>(part.data()), part.bytes(),
                static_cast<char*>(whole.mutable_data()) + index * part.bytes());
  }
}

void report(const Arguments& arguments, const Graph& model, Dict outputs,
            const std::vector<std::string>& files) {
  const bool are_final = !arguments.has("fetch") && outputs.keys() == model.output_names();
  const Predictions predictions = are_final ? Predictions(model) : Predictions();
  predictions.restore_units(outputs);
  const int64_t top = arguments.count("top", predictions.names_classes() ? 1 : 0);
  const std::string path = arguments.text("output");
  if (has_ending(path, {".csv", ".tsv", ".tab", ".txt"})) {
    const std::string spec = arguments.text("dataset");
    write_tensors(model.runtime(), path, predictions.columns(outputs, top, files),
                  spec_name(spec) == "csv" ? spec : "csv");
    return;
  }
  if (!path.empty()) write_tensors(model.runtime(), path, outputs);
  if (!path.empty() && !arguments.has("top")) return;
  if (top > 0) {
    predictions.print_classes(outputs, top, files);
  } else {
    print_tensors(predictions.columns(outputs, 0, {}));
  }
}

}  // namespace

void run(const Arguments& arguments) {
  const int64_t times = arguments.count("repeat", 1);
  for (const char* flag : {"rows", "top"}) arguments.count(flag, 0);  // refused before any work
  const Dict settings = output_settings(arguments);
  const Runtime runtime = start_runtime(arguments);
  const Graph model = load_model(runtime, arguments.model, arguments.text("importer"));
  const std::vector<std::string> files = image_files(arguments);
  const bool is_series = files.size() > 1;
  Dict inputs =
      read_inputs(arguments, files.empty() ? arguments.all("input") : std::vector{files[0]}, model);
  // Other outputs must not keep the batch from being opened for those that are fetched.
  const bool only_fetched = arguments.has("fetch") && arguments.text("outputs") != "both";
  const Graph selected =
      with_batch_of(inputs, only_fetched ? model.select(arguments.all("fetch")) : model);
  std::optional<Session> session(std::in_place, selected, SessionConfig{.settings = settings});
  Timings timings;
  const RunRequest request{.is_cancelled = was_interrupted,
                           .timings = arguments.has("timings") ? &timings : nullptr};
  const Audience audience(runtime, arguments);

  const InterruptScope running;
  Dict outputs = is_series ? Dict() : run_repeatedly(*session, inputs, request, times, audience);
  for (int64_t index = 0; is_series && index < std::ssize(files); ++index) {
    if (index > 0) {
      inputs = {};
      inputs = read_inputs(arguments, {files[index]}, model);
    }
    gather(run_repeatedly(*session, inputs, request, times, audience), index, std::ssize(files),
           outputs);
  }
  if (!audience.empty()) audience.tell_end(session->plan(inputs));
  if (request.timings) std::cerr << timings.table();
  // The report gets the memory that the runs had.
  session.reset();
  inputs = {};
  report(arguments, model, outputs, files);
}

}  // namespace tenon::launcher
