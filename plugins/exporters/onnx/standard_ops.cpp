#include "standard_ops.hpp"

#include <cmath>
#include <numeric>
#include <tenon/ops/spatial.hpp>

#include "common/onnx/element_types.hpp"

namespace tenon::onnx {
namespace {

/// Writes the nodes that stand for one. Values go by their names.
class Writer {
 public:
  Writer(ModelDraft& draft, const StandardNode& source) : draft_(draft), source_(source) {}

  int64_t opset() const { return source_.opset; }
  void needs_opset(int64_t first) const {
    if (opset() >= first) return;
    fail(TN_UNSUPPORTED, "it needs opset ", first, ", and the model has ", opset());
  }

  Dict attrs() const { return source_.node.attrs(); }
  template <class Item>
  Item attr(const char* key) const {
    return attrs().at<Item>(key);
  }

  const Names& inputs() const { return source_.inputs; }
  bool has(size_t input) const { return source_.node.input(input) != TN_NONE; }
  const std::string& operator[](size_t input) const {
    require(has(input), source_.node.op(), " lacks input ", input);
    return source_.inputs[input];
  }
  /// Of the first input.
  DType dtype() const { return typed(0).dtype(); }
  int64_t rank(size_t input) const { return typed(input)->rank; }

  std::string integers(const Shape& items) {
    return constant(Tensor::from(runtime(), {std::ssize(items)}, items));
  }
  std::string integer(int64_t value) { return constant(Tensor::from(runtime(), {}, Shape{value})); }
  Tensor filled(const Shape& shape, double value) const {
    return Tensor::filled(runtime(), dtype(), shape, value);
  }
  std::string scalar(double value) { return constant(filled({}, value)); }

  /// A node on the way; returns its result.
  std::string step(const char* op, const Names& inputs, const Dict& attrs = {}) {
    std::string result = draft_.value_names().take(cat(source_.output, '_', op));
    add(op, inputs, result, attrs);
    return result;
  }
  /// The node that gives the op's result.
  void finish(const char* op, const Names& inputs, const Dict& attrs = {}) {
    add(op, inputs, source_.output, attrs);
  }

 private:
  RuntimeRef runtime() const { return source_.graph.runtime(); }

  Value typed(size_t input) const {
    const Value value = source_.graph.value(source_.node.input(input));
    if (value.dtype() == DType::unknown || value->rank < 0) {
      fail(TN_UNSUPPORTED, "the type and the rank of its input ", input, " must be known");
    }
    return value;
  }

  std::string constant(const Tensor& data) {
    std::string name = draft_.value_names().take(source_.output + "_operand");
    draft_.add_initializer(name, data);
    return name;
  }

  /// Named as in "layer1.0.conv1/Conv", from which an importer learns the module again.
  void add(const char* op, const Names& inputs, const std::string& output, const Dict& attrs) {
    const std::string label = or_empty(source_.node->name);
    draft_.add_node(op, label.empty() ? "" : cat(label, '/', op), inputs, {output}, attrs);
  }

  ModelDraft& draft_;
  const StandardNode& source_;
};

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool all_are(const Shape& items, int64_t value) {
  return std::ranges::count(items, value) == std::ssize(items);
}

void write_clamp(Writer& w) {
  const auto bound = [&](const char* key) {
    return std::isinf(w.attr<double>(key)) ? "" : w.scalar(w.attr<double>(key));
  };
  w.finish("Clip", {w[0], bound("min"), bound("max")});
}

/// The axes were an attribute before `axes_input_since`.
void write_reduction(Writer& w, const char* op, int64_t axes_input_since) {
  const auto axes = w.attr<Shape>("axes");
  Dict attrs = Dict::of("keepdims", w.attr<bool>("keep_dims"));
  if (std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; })) w.needs_opset(11);
  if (axes.empty()) {
    w.finish("Identity", {w[0]});
  } else if (w.opset() < axes_input_since) {
    w.finish(op, {w[0]}, attrs.set("axes", axes));
  } else {
    w.finish(op, {w[0], w.integers(axes)}, attrs);
  }
}

/// Before opset 13 it took all axes from the given one on together.
void write_softmax(Writer& w, const char* op) {
  const auto axis = w.attr<int64_t>("axis");
  if (w.opset() >= 13) return w.finish(op, {w[0]}, w.attrs());
  const int64_t last = w.rank(0) - 1;
  if (axis != -1 && axis != last) w.needs_opset(13);
  w.finish(op, {w[0]}, Dict::of("axis", last));
}

/// A 0 keeps an extent, unless allowzero makes it mean what it says.
void write_reshape(Writer& w) {
  const auto keep = w.attr<int64_t>("keep");
  const auto shape = w.attr<Shape>("shape");
  Dict attrs;
  if (std::ranges::count(shape, 0) > 0) {
    if (keep > 0) fail(TN_UNSUPPORTED, "it both keeps axes and makes an empty one");
    w.needs_opset(14);
    attrs.set("allowzero", true);
  }
  w.finish("Reshape", {w[0], w.integers(joined(Shape(keep, 0), shape))}, attrs);
}

void write_permute(Writer& w) {
  auto axes = w.attr<Shape>("axes");
  for (int64_t& axis : axes) axis = normalize_axis(axis, std::ssize(axes));
  w.finish("Transpose", {w[0]}, axes.empty() ? Dict() : Dict::of("perm", axes));
}

void write_slice(Writer& w) {
  const auto starts = w.attr<Shape>("starts");
  const auto sizes = w.attr<Shape>("sizes");
  const auto steps = w.attr<Shape>("steps");
  Shape ends;
  for (size_t item = 0; item < starts.size(); ++item) {
    const int64_t end = starts[item] + sizes.at(item) * steps.at(item);
    ends.push_back(end < 0 ? INT64_MIN : end);  // -1 would count from the end
  }
  w.finish("Slice", {w[0], w.integers(starts), w.integers(ends), w.integers(w.attr<Shape>("axes")),
                     w.integers(steps)});
}

void write_pad(Writer& w) {
  if (!all_are(w.attr<Shape>("between"), 0)) fail(TN_UNSUPPORTED, "it pads between elements");
  w.finish("Pad", {w[0], w.integers(joined(w.attr<Shape>("before"), w.attr<Shape>("after"))),
                   w.scalar(w.attr<double>("value"))});
}

void write_scatter(Writer& w) {
  w.finish("ScatterElements", w.inputs(),
           Dict::of("axis", w.attr<int64_t>("axis"), "reduction",
                    w.attr<bool>("accumulate") ? "add" : "none"));
}

/// An input with its last two axes exchanged.
std::string transposed(Writer& w, size_t input) {
  Shape axes(w.rank(input));
  require(axes.size() >= 2, "a product takes matrices");
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.back(), axes[axes.size() - 2]);
  return w.step("Transpose", {w[input]}, Dict::of("perm", axes));
}

void write_matmul(Writer& w) {
  const bool first = w.attr<bool>("transpose_a");
  const bool second = w.attr<bool>("transpose_b");
  if ((first || second) && w.opset() >= 11 && w.rank(0) == 2 && w.rank(1) == 2 &&
      is_floating(w.dtype())) {
    return w.finish("Gemm", w.inputs(), Dict::of("transA", first, "transB", second));
  }
  w.finish("MatMul", {first ? transposed(w, 0) : w[0], second ? transposed(w, 1) : w[1]});
}

void write_attention(Writer& w) {
  const std::string products = w.step("MatMul", {w[0], transposed(w, 1)});
  std::string scores = w.step("Mul", {products, w.scalar(w.attr<double>("scale"))});
  if (w.has(3)) scores = w.step("Add", {scores, w[3]});
  if (w.attr<bool>("causal")) {
    const std::string shape = w.step("Shape", {products}, Dict::of("start", -2));
    const std::string hidden =
        w.step("ConstantOfShape", {shape}, Dict::of("value", w.filled({1}, -HUGE_VAL)));
    scores = w.step("Add", {scores, w.step("Trilu", {hidden, w.integer(1)})});
  }
  std::string weights = w.step("Softmax", {scores}, Dict::of("axis", -1));
  // A mask may hide every key from a query, which then gives zeros.
  if (w.has(3)) weights = w.step("Where", {w.step("IsNaN", {weights}), w.scalar(0), weights});
  w.finish("MatMul", {weights, w[2]});
}

Dict window_attributes(const Writer& w, int64_t dilations_since) {
  const Window window = Window::from(w.attrs());
  Dict attrs = Dict::of("kernel_shape", window.kernel, "strides", window.strides, "pads",
                        joined(window.pads_before, window.pads_after));
  if (all_are(window.dilations, 1)) return attrs;
  w.needs_opset(dilations_since);
  return attrs.set("dilations", window.dilations);
}

/// An op that takes the same operands and attributes in ONNX.
struct Namesake {
  std::string_view op;
  const char* onnx_op;
  int64_t since = 7;  ///< the first opset that broadcasts as NumPy does
};

constexpr Namesake namesakes[] = {
    {"neg", "Neg"},
    {"abs", "Abs"},
    {"sign", "Sign", 9},
    {"add", "Add"},
    {"sub", "Sub"},
    {"mul", "Mul"},
    {"div", "Div"},
    {"pow", "Pow"},
    {"maximum", "Max", 8},
    {"minimum", "Min", 8},
    {"exp", "Exp"},
    {"log", "Log"},
    {"sqrt", "Sqrt"},
    {"sin", "Sin"},
    {"cos", "Cos"},
    {"tanh", "Tanh"},
    {"erf", "Erf", 9},
    {"floor", "Floor"},
    {"round", "Round", 11},
    {"equal", "Equal", 11},
    {"less", "Less", 9},
    {"less_equal", "LessOrEqual", 12},
    {"is_nan", "IsNaN", 9},
    {"logical_not", "Not"},
    {"logical_and", "And"},
    {"logical_or", "Or"},
    {"bitwise_and", "BitwiseAnd", 18},
    {"bitwise_or", "BitwiseOr", 18},
    {"bitwise_xor", "BitwiseXor", 18},
    {"where", "Where", 9},
    {"stop_gradient", "Identity"},
    {"sigmoid", "Sigmoid"},
    {"relu", "Relu"},
    {"concat", "Concat", 11},
    {"gather", "Gather", 11},
    {"gather_elements", "GatherElements", 11},
    {"batch_norm", "BatchNormalization"},
    {"batch_norm_inference", "BatchNormalization"},
    {"layer_norm", "LayerNormalization", 17},
};

struct Translation {
  std::string_view op;
  int64_t since;
  void (*write)(Writer&);
};

constexpr Translation translations[] = {
    {"fmod", 10, [](Writer& w) { w.finish("Mod", w.inputs(), Dict::of("fmod", true)); }},
    {"log1p", 7,
     [](Writer& w) {
       w.finish("Log", {w.step("Add", {w[0], w.scalar(1)})});
     }},
    {"cast", 6,
     [](Writer& w) { w.finish("Cast", {w[0]}, Dict::of("to", code_of(w.attr<DType>("dtype")))); }},
    {"clamp", 11, write_clamp},
    {"gelu", 20,
     [](Writer& w) {
       const char* approximation = w.attr<bool>("approximate") ? "tanh" : "none";
       w.finish("Gelu", {w[0]}, Dict::of("approximate", approximation));
     }},
    {"softmax", 1, [](Writer& w) { write_softmax(w, "Softmax"); }},
    {"log_softmax", 1, [](Writer& w) { write_softmax(w, "LogSoftmax"); }},
    {"sum", 1, [](Writer& w) { write_reduction(w, "ReduceSum", 13); }},
    {"prod", 11, [](Writer& w) { write_reduction(w, "ReduceProd", 18); }},
    {"amax", 11, [](Writer& w) { write_reduction(w, "ReduceMax", 18); }},
    {"amin", 11, [](Writer& w) { write_reduction(w, "ReduceMin", 18); }},
    {"mean", 1, [](Writer& w) { write_reduction(w, "ReduceMean", 18); }},
    {"argmax", 11,
     [](Writer& w) { w.finish("ArgMax", {w[0]}, w.attrs().clone().set("keepdims", false)); }},
    {"cumsum", 11,
     [](Writer& w) {
       w.finish("CumSum", {w[0], w.integer(w.attr<int64_t>("axis"))},
                Dict::of("reverse", w.attr<bool>("reverse")));
     }},
    {"reshape", 5, write_reshape},
    {"permute", 1, write_permute},
    {"broadcast", 8,
     [](Writer& w) {
       w.finish("Expand", {w[0], w.integers(w.attr<Shape>("shape"))});
     }},
    {"slice", 11, write_slice},
    {"pad", 11, write_pad},
    {"scatter_elements", 16, write_scatter},
    {"matmul", 1, write_matmul},
    {"attention", 15, write_attention},
    {"dropout", 12,
     [](Writer& w) {
       w.finish("Dropout", {w[0], w.scalar(w.attr<double>("rate"))});
     }},
    {"conv", 1,
     [](Writer& w) {
       w.finish("Conv", w.inputs(),
                window_attributes(w, 1).set("group", w.attr<int64_t>("groups")));
     }},
    {"max_pool", 1, [](Writer& w) { w.finish("MaxPool", {w[0]}, window_attributes(w, 10)); }},
    {"avg_pool", 7,
     [](Writer& w) {
       w.finish("AveragePool", {w[0]},
                window_attributes(w, 19).set("count_include_pad", w.attr<bool>("count_padding")));
     }},
};

}  // namespace

void write_standard_op(ModelDraft& draft, const StandardNode& source) {
  Writer writer(draft, source);
  const std::string_view op = source.node.op();
  if (const auto* found = std::ranges::find(namesakes, op, &Namesake::op);
      found != std::end(namesakes)) {
    writer.needs_opset(found->since);
    return writer.finish(found->onnx_op, source.inputs, source.node.attrs());
  }
  const auto* found = std::ranges::find(translations, op, &Translation::op);
  if (found == std::end(translations)) fail(TN_UNSUPPORTED, "it has no ONNX form");
  writer.needs_opset(found->since);
  found->write(writer);
}

}  // namespace tenon::onnx
