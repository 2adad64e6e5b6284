// Holding the backends against `reference`.
#include <cstring>

#include "ops/harness.hpp"
#include "ops/scope.hpp"

namespace tenon::test {
namespace {

/// How an input reaches the ops under test.
enum class Feed { plain, variables, permuted, sliced, broadcast };

struct Setting {
  DType dtype;
  Feed feed;
  bool with_gradients;
};

std::string to_string(const Setting& setting) {
  const char* const feeds[] = {"plain", "variable", "permuted", "sliced", "broadcast"};
  return cat(setting.dtype, ", ", feeds[static_cast<int>(setting.feed)], " inputs",
             setting.with_gradients ? ", the gradients after the results" : "");
}

Shape reversed_axes(const Tensor& x) {
  Shape axes = all_axes(x);
  std::reverse(axes.begin(), axes.end());
  return axes;
}

/// A sliced input starts at 1 along every axis, and along the last takes every other element.
Shape slice_steps(const Tensor& x) {
  Shape steps(x.rank(), 1);
  steps.back() = 2;
  return steps;
}

/// The data that a graph is given, from which view() makes something of x's shape.
Tensor stored(const Tensor& x, Feed feed) {
  if (x.rank() == 0) return x;
  if (feed == Feed::permuted) return permute(x, reversed_axes(x)).to_host();
  if (feed == Feed::broadcast) return narrow(x, 0, 0, std::min<int64_t>(x.dim(0), 1)).to_host();
  if (feed != Feed::sliced) return x;
  const Shape ones(x.rank(), 1);
  Shape between(x.rank(), 0);
  between.back() = 1;
  return pad(x, ones, ones, between, std::numeric_limits<double>::quiet_NaN());
}

Tensor view(const Tensor& data, const Shape& shape, Feed feed) {
  if (shape.empty()) return data;
  if (feed == Feed::permuted) return permute(data, reversed_axes(data));
  if (feed == Feed::broadcast) return broadcast(data, shape);
  if (feed != Feed::sliced) return data;
  return slice(data, all_axes(data), Shape(shape.size(), 1), shape, slice_steps(data));
}

/// The results, and the gradients of a sum of them with random weights.
Tensors with_gradients(const Case& test_case, In inputs) {
  Tensors results;
  const auto head = [&](In watched) {
    results = test_case.body(watched);
    Tensor total = Tensor::filled(inputs[0].runtime(), DType::float32, {}, 0);
    uint64_t seed = 100;
    for (const Tensor& result : results) {
      if (result.dtype() != DType::float32) continue;
      total = total +
              sum(result * make_input(result.runtime(), {result.shape()}, result.dtype(), seed++));
    }
    return total;
  };
  const Tensors gradients = gradients_of(head, inputs, differentiable_inputs(test_case));
  results.insert(results.end(), gradients.begin(), gradients.end());
  return results;
}

/// A case, ready to run on one backend.
struct Prepared {
  Tensors data;
  Session session;
};

Prepared prepare(const Case& test_case, const Setting& setting, const std::string& backend) {
  Tensors data = make_inputs(runtime_on(backend), test_case, setting.dtype);
  for (Tensor& input : data) input = stored(input, setting.feed);
  const auto body = [&](In symbols) {
    Tensors inputs;
    for (size_t index = 0; index < symbols.size(); ++index) {
      // The first input stands for the activations, and the others for weights.
      inputs.push_back(setting.feed == Feed::variables && index > 0
                           ? Tensor::variable(cat("weights", index), data[index])
                           : view(symbols[index], test_case.inputs[index].shape, setting.feed));
    }
    return setting.with_gradients ? with_gradients(test_case, inputs) : test_case.body(inputs);
  };
  return {data, Session(trace(body, data))};
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.bytes() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

void expect_no_fallback(const Prepared& prepared, const std::string& name) {
  const Dict report = prepared.session.plan(by_name(prepared.data));
  const auto takers = report.at<std::vector<std::string>>("node_backends");
  EXPECT_EQ(std::ranges::count(takers, name), std::ssize(takers))
      << cat(report.at<std::vector<std::string>>("node_ops"), " ran on ", takers);
}

/// cuda has no kernel that sorts.
bool must_take(const std::string& backend, const Case& test_case) {
  return !test_case.may_fall_back &&
         (backend == "cpu" || (backend == "cuda" && !test_case.name.starts_with("argsort")));
}

bool is_available(const tn_factory& factory) {
  tn_error* obstacle = factory.probe ? factory.probe(factory.context) : nullptr;
  tn_error_release(obstacle);
  return !obstacle;
}

/// Every backend but reference, and cpu as narrower processors have it too.
std::vector<std::string> find_backends() {
  std::vector<std::string> specs = harness_scope().backends;
  if (!specs.empty()) return specs;
  for (uint64_t place = 0; const auto* plugin = tn_plugin_at(runtime_on().get(), place); ++place) {
    EXPECT_STREQ(plugin->failure, nullptr) << plugin->file;
    for (const tn_factory* factory : std::span(plugin->factories, plugin->factory_count)) {
      const std::string name = factory->name;
      if (std::string_view(factory->interface_id) != TN_BACKEND_INTERFACE || name == "reference" ||
          !is_available(*factory))
        continue;
      specs.push_back(name);
      if (name == "cpu") specs.insert(specs.end(), {"cpu:max_isa=avx2", "cpu:max_isa=baseline"});
    }
  }
  return specs;
}

void expect_agreement(const Case& test_case, const Setting& setting) {
  static const std::vector<std::string> backends = find_backends();
  const Prepared oracle = prepare(test_case, setting, "reference");
  const Tensors expected = run(oracle.session, oracle.data);
  const bool is_native = setting.dtype == DType::float32 || setting.dtype == DType::int32 ||
                         setting.dtype == DType::int64 || setting.dtype == DType::boolean;
  for (const std::string& backend : backends) {
    const bool is_variant = backend.find(':') != std::string::npos;
    if (is_variant && setting.feed != Feed::plain) continue;
    SCOPED_TRACE("on " + backend);
    const Prepared prepared = prepare(test_case, setting, backend);
    const Tensors first = run(prepared.session, prepared.data);
    EXPECT_TRUE(are_close(first, expected, test_case.tolerance));
    const Tensors second = run(prepared.session, prepared.data);
    EXPECT_TRUE(std::equal(first.begin(), first.end(), second.begin(), second.end(), same_bits))
        << "a second run gave other bits";
    const std::string name = backend.substr(0, backend.find(':'));
    if (is_native && must_take(name, test_case)) expect_no_fallback(prepared, name);
  }
}

std::vector<Setting> settings_of(const Case& test_case) {
  std::vector<Setting> settings;
  for (const DType dtype : test_case.types) {
    for (const Feed feed : {Feed::plain, Feed::sliced}) settings.push_back({dtype, feed, false});
    if (dtype != DType::float32) continue;
    for (const Feed feed : {Feed::variables, Feed::permuted, Feed::broadcast})
      settings.push_back({dtype, feed, false});
    if (differentiable_inputs(test_case).empty()) continue;
    for (const Feed feed : {Feed::plain, Feed::permuted}) settings.push_back({dtype, feed, true});
  }
  std::erase_if(settings, [](const Setting& setting) {
    const bool is_sliced_float = setting.feed == Feed::sliced && setting.dtype == DType::float32;
    return harness_scope().is_brief && setting.feed != Feed::plain && !is_sliced_float;
  });
  return settings;
}

}  // namespace

void expect_backends_agree(const Case& test_case) {
  for (const Setting& setting : settings_of(test_case)) {
    SCOPED_TRACE(cat(test_case.name, ": ", setting));
    EXPECT_NO_THROW(expect_agreement(test_case, setting));
  }
}

}  // namespace tenon::test
