#include "runs.hpp"

#include "common/serving/messages.hpp"

namespace tenon::serving {
namespace {

Dict inputs_of(const Run& run, const v1::ExecuteRequest& request, Data data) {
  Dict inputs;
  for (const v1::Tensor& input : request.inputs())
    add_input(inputs, input.name(), tensor_of(run.runtime(), input, data));
  return inputs;
}

}  // namespace

Dict Run::outputs(const Dict& inputs, RunRequest request) const {
  request.is_cancelled = is_cancelled;
  Dict outputs = session.run(inputs, request);
  uint64_t bytes = 0;
  for (size_t index = 0; index < outputs.size(); ++index)
    bytes += outputs.at<Tensor>(outputs.entry(index).key).bytes();
  if (bytes > most_response_bytes) {
    throw OutputsTooLarge(cat("the outputs take ", byte_text(bytes), ", and a message may take ",
                              byte_text(most_response_bytes), " (--max-message-size)"));
  }
  return outputs;
}

void add_input(Dict& inputs, const std::string& name, const Tensor& tensor) {
  if (inputs.has(name.c_str())) fail(TN_INVALID, "the input ", quote(name), " is given twice");
  inputs.set(name.c_str(), tensor);
}

std::string execute(const Run& run, std::string_view request) {
  const auto message = parsed<v1::ExecuteRequest>(request);
  Timings timings;
  const Dict outputs = run.outputs(inputs_of(run, message, Data::required),
                                   {.settings = dict_of(message.settings()),
                                    .timings = message.gather_timings() ? &timings : nullptr});
  v1::ExecuteResponse response;
  response.set_version(run.version);
  for (const std::string& name : outputs.keys())
    put(name.c_str(), outputs.at<Tensor>(name.c_str()), *response.add_outputs());
  put(timings.lists, *response.mutable_timings());
  return response.SerializeAsString();
}

std::string plan(const Run& run, std::string_view request) {
  const auto message = parsed<v1::ExecuteRequest>(request);
  // Only a session can be given the settings to plan for.
  const Session session(run.session.model(), {.settings = dict_of(message.settings())});
  v1::PlanResponse response;
  put(session.plan(inputs_of(run, message, Data::optional)), *response.mutable_report());
  return response.SerializeAsString();
}

}  // namespace tenon::serving
