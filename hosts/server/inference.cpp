#include "inference.hpp"

#include <tenon_inference.pb.h>

#include "common/serving/messages.hpp"

namespace tenon::serving {
namespace {

std::string datatype_of(DType dtype) {
  if (dtype == DType::unknown) return "INVALID";
  if (dtype == DType::boolean) return "BOOL";
  if (dtype == DType::bfloat16) return "BF16";
  const char* kind = is_floating(dtype) ? "FP" : to_string(dtype)[0] == 'u' ? "UINT" : "INT";
  return cat(kind, 8 * size_of(dtype));
}

template <class Message>
void describe(const std::string& name, DType dtype, ShapeView shape, Message& message) {
  message.set_name(name);
  message.set_datatype(datatype_of(dtype));
  message.mutable_shape()->Add(shape.begin(), shape.end());
}

/// Each of these changes what a tensor means, so none may be passed over.
void refuse_extensions(const Repeated<inference::Parameter>& parameters) {
  for (const inference::Parameter& parameter : parameters) {
    if (parameter.key() == "classification" || parameter.key().starts_with("shared_memory"))
      fail(TN_UNSUPPORTED, "the parameter ", quote(parameter.key()), " is not supported");
  }
}

template <class Field>
Tensor from_field(RuntimeRef runtime, DType dtype, const Shape& shape, const Field& field) {
  using Number = typename Field::value_type;
  const std::vector<Number> values(field.begin(), field.end());
  Tensor tensor = Tensor::from(runtime, shape, values, dtype);
  if (size_of(dtype) < static_cast<int64_t>(sizeof(Number)))
    require(tensor.values<Number>() == values, "a value is beyond the range of ", dtype);
  return tensor;
}

Tensor from_contents(RuntimeRef runtime, DType dtype, const Shape& shape,
                     const inference::Contents& contents) {
  const auto from = [&](const auto& field) { return from_field(runtime, dtype, shape, field); };
  switch (dtype) {
    case DType::boolean: return from(contents.bools());
    case DType::int8:
    case DType::int16:
    case DType::int32: return from(contents.ints());
    case DType::int64: return from(contents.int64s());
    case DType::uint8:
    case DType::uint16:
    case DType::uint32: return from(contents.uints());
    case DType::uint64: return from(contents.uint64s());
    case DType::float32: return from(contents.floats());
    case DType::float64: return from(contents.doubles());
    default: fail(TN_INVALID, datatype_of(dtype), " must be sent in raw_input_contents");
  }
}

Dict inputs_of(RuntimeRef runtime, const inference::ModelInferRequest& request) {
  const Repeated<std::string>& raw = request.raw_input_contents();
  for (const inference::InferTensor& input : request.inputs())
    refuse_extensions(input.parameters());
  require(raw.empty() || raw.size() == request.inputs_size(), "there are ", request.inputs_size(),
          " inputs, but ", raw.size(), " raw_input_contents");
  Dict inputs;
  for (int index = 0; index < request.inputs_size(); ++index) {
    const inference::InferTensor& input = request.inputs(index);
    add_input(inputs, input.name(), in_context(quote(input.name()), [&] {
                const DType dtype = dtype_named(input.datatype(), datatype_of);
                const Shape shape(input.shape().begin(), input.shape().end());
                if (raw.empty()) return from_contents(runtime, dtype, shape, input.contents());
                require(input.contents().ByteSizeLong() == 0, "it has contents, and raw ones too");
                return tensor_of(runtime, dtype, shape, raw[index]);
              }));
  }
  return inputs;
}

Dict settings_of(const inference::ModelInferRequest& request) {
  if (request.outputs().empty()) return Dict::of("outputs", "final");
  std::vector<std::string> names;
  for (const inference::RequestedOutput& output : request.outputs()) {
    refuse_extensions(output.parameters());
    names.push_back(output.name());
  }
  return Dict::of("outputs", "named", "fetch", names);
}

}  // namespace

std::string signature_of(const Graph& model) {
  inference::ModelMetadataResponse metadata;
  for (const ValueId id : model.inputs()) {
    const Value input = model.value(id);
    describe(input.name(), input.dtype(), input.shape(), *metadata.add_inputs());
  }
  for (size_t index = 0; index < model.outputs().size(); ++index) {
    const Value output = model.value(model.outputs()[index]);
    describe(model.info().output_names[index], output.dtype(), output.shape(),
             *metadata.add_outputs());
  }
  return metadata.SerializeAsString();
}

std::string infer(const Run& run, std::string_view request) {
  const auto message = parsed<inference::ModelInferRequest>(request);
  const Dict outputs =
      run.outputs(inputs_of(run.runtime(), message), {.settings = settings_of(message)});
  inference::ModelInferResponse response;
  response.set_model_name(message.model_name());
  response.set_model_version(cat(run.version));
  response.set_id(message.id());
  for (const std::string& name : outputs.keys()) {
    const auto output = outputs.at<Tensor>(name.c_str());
    describe(name, output.dtype(), output.extents(), *response.add_outputs());
    *response.add_raw_output_contents() = bytes_of(output);
  }
  return response.SerializeAsString();
}

}  // namespace tenon::serving
