#include "spatial/conv/onednn.hpp"

#include <omp.h>

#include <mutex>

#include "spatial/conv/onednn_versions.hpp"

namespace tenon::cpu::spatial {
namespace {

using Desc = dnnl::memory::desc;
using Format = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;

// Never destroyed, since kernels may outlive the statics.
const dnnl::engine& engine() {
  static const auto* const shared = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *shared;
}

// oneDNN divides its work among as many threads as OpenMP would give the calling thread.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { omp_set_num_threads(threads); }
  ~ThreadCount() { omp_set_num_threads(saved_); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  int saved_ = omp_get_max_threads();
};

Desc row_major(const Shape& shape) { return {shape, f32, row_major_strides(shape)}; }

// Gives each distinct layout of weights a tag.
class WeightLayouts {
 public:
  static WeightLayouts& shared() {
    static auto* const layouts = new WeightLayouts;
    return *layouts;
  }

  Layout layout_of(const Desc& desc, ShapeView shape) {
    if (desc == row_major(dims_of(desc))) return Layout::row_major(DType::float32, shape);
    const std::lock_guard lock(mutex_);
    const auto index = static_cast<size_t>(std::ranges::find(descs_, desc) - descs_.begin());
    if (index == descs_.size()) descs_.push_back(desc);
    return {first_onednn_tag + index, {}, desc.get_size()};
  }
  Desc desc_of(uint64_t tag) {
    const std::lock_guard lock(mutex_);
    return descs_.at(tag - first_onednn_tag);
  }

 private:
  std::mutex mutex_;
  std::vector<Desc> descs_;
};

dnnl::primitive_attr with_our_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// A primitive and its arguments, which a launch only has to point at memory.
class Invocation {
 public:
  Invocation(const dnnl::primitive_desc_base& desc, int threads, Kernel& kernel)
      : primitive_(desc.get()), stream_(engine()), threads_(threads) {
    kernel.scratch_bytes = desc.scratchpad_desc().get_size();
    if (kernel.scratch_bytes > 0) add(desc, DNNL_ARG_SCRATCHPAD, scratch);
  }

  static constexpr int output = -1;
  /// `operand` is an input's index, or `output`.
  void add(const dnnl::primitive_desc_base& desc, int argument, int operand) {
    memories_.emplace_back(desc.query_md(dnnl::query::exec_arg_md, argument), engine(), nullptr);
    arguments_.push_back({argument, memories_.back().get()});
    operands_.push_back(operand);
  }

  void run(const Launch& launch) {
    for (size_t index = 0; index < operands_.size(); ++index) {
      const int operand = operands_[index];
      memories_[index].set_data_handle(operand == scratch ? launch.scratch()
                                       : operand == output
                                           ? launch.out()
                                           : const_cast<std::byte*>(launch.in(operand)));
    }
    const ThreadCount threads(threads_);
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(arguments_.size()),
                               arguments_.data()),
        "oneDNN could not run a primitive");
  }

 private:
  static constexpr int scratch = -2;

  dnnl::primitive primitive_;
  dnnl::stream stream_;
  int threads_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
  std::vector<int> operands_;
};

// How x and y may lie.
enum class Order { blocked, channels_last, row_major };

struct Activation {
  Desc desc;
  Layout layout;
};

Activation make_activation(const Machine& machine, const Shape& shape, Order order) {
  if (order == Order::blocked) {
    constexpr Format formats[][3] = {{Format::nCw4c, Format::nChw4c, Format::nCdhw4c},
                                     {Format::nCw8c, Format::nChw8c, Format::nCdhw8c},
                                     {Format::nCw16c, Format::nChw16c, Format::nCdhw16c}};
    return {{shape, f32, formats[machine.lanes() / 8][shape.size() - 3]},
            Blocked(shape, machine.lanes()).layout()};
  }
  Shape strides = row_major_strides(shape);
  if (order == Order::channels_last) {
    strides[1] = 1;
    for (size_t axis = 2; axis < shape.size(); ++axis) strides[axis] *= shape[1];
  }
  return {{shape, f32, strides}, Layout::strided(DType::float32, shape, strides)};
}

dnnl::primitive_desc describe(const Convolution& conv, const Desc& x, const Desc& y) {
  Shape weights_shape = conv.weights.shape;
  if (conv.groups > 1) {
    weights_shape[0] /= conv.groups;
    weights_shape.insert(weights_shape.begin(), conv.groups);
  }
  const Desc weights(weights_shape, f32, Format::any);
  const Desc bias = conv.bias == TN_NONE ? Desc() : row_major({conv.y.shape[1]});
  Shape gaps = conv.window.dilations;
  for (int64_t& gap : gaps) --gap;

  const auto algorithm = dnnl::algorithm::convolution_direct;
  const auto window =
      std::tie(conv.window.strides, gaps, conv.window.pads_before, conv.window.pads_after);
  const auto attributes = with_our_scratch();
  auto forward = describe_primitive<dnnl::convolution_forward>(
      engine(), attributes,
      std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training, algorithm, x, weights, bias, y),
                     window));
  if (conv.pass == Pass::forward || !forward) return forward;
  const auto gradient = std::tuple_cat(std::tuple(algorithm, x, weights, y), window);
  if (conv.pass == Pass::backward_data) {
    return describe_primitive<dnnl::convolution_backward_data>(engine(), attributes, gradient,
                                                               forward);
  }
  return describe_primitive<dnnl::convolution_backward_weights>(engine(), attributes, gradient,
                                                                forward);
}

struct Choice {
  dnnl::primitive_desc desc;
  Layout x, y;
  int threads;
};

// The first order that has generated code, or else the first that has a matrix product.
std::optional<Choice> choose(const Machine& machine, const Convolution& conv) {
  // Moving a float takes about as long as 32 operations.
  const double work = conv.flops() / 32 + static_cast<double>(element_count(conv.y.shape));
  const int workers = machine.workers(static_cast<int64_t>(std::min(work, 1e18)));
  const ThreadCount threads(workers);
  std::optional<Choice> by_product;
  for (const Order order : {Order::blocked, Order::channels_last, Order::row_major}) {
    try {
      const Activation x = make_activation(machine, conv.x.shape, order);
      const Activation y = make_activation(machine, conv.y.shape, order);
      const Choice choice{describe(conv, x.desc, y.desc), x.layout, y.layout, workers};
      const std::string_view method = choice.desc ? choice.desc.impl_info_str() : "ref";
      if (method.starts_with("ref")) continue;
      if (method.find("gemm:") == method.npos) return choice;
      if (!by_product) by_product = choice;
    } catch (const dnnl::error& error) {
      // It has limits of its own on what a convolution may be.
      if (error.status != dnnl_invalid_arguments) throw;
    }
  }
  return by_product;
}

class OnednnConvolution final : public ConvolutionKernel {
 public:
  OnednnConvolution(const Machine& machine, const Group& group, const Convolution& conv,
                    const Choice& choice)
      : ConvolutionKernel(machine, group, conv, cat("oneDNN ", choice.desc.impl_info_str())),
        invocation_(choice.desc, choice.threads, *this) {
    const int x = conv.pass == Pass::backward_data ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC;
    const int y = conv.pass == Pass::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST;
    const int weights =
        conv.pass == Pass::backward_weights ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS;
    const Desc weights_desc = choice.desc.query_md(dnnl::query::exec_arg_md, weights);
    lay_out(group, conv, choice.x,
            WeightLayouts::shared().layout_of(weights_desc, conv.weights.shape), choice.y);
    for (const auto& [argument, input] : {std::pair(x, x_), {weights, weights_}, {y, y_}}) {
      invocation_.add(choice.desc, argument, input ? input.index : Invocation::output);
    }
    if (conv.bias != TN_NONE) {
      invocation_.add(choice.desc, DNNL_ARG_BIAS, group.input_index(conv.bias));
    }
  }

  void launch(const Launch& launch) override { invocation_.run(launch); }

 private:
  Invocation invocation_;
};

class Reorder final : public Kernel {
 public:
  Reorder(const dnnl::reorder::primitive_desc& desc, int threads)
      : invocation_(desc, threads, *this) {
    name = "convert weights (oneDNN)";
    invocation_.add(desc, DNNL_ARG_FROM, 0);
    invocation_.add(desc, DNNL_ARG_TO, Invocation::output);
  }

  void launch(const Launch& launch) override { invocation_.run(launch); }

 private:
  Invocation invocation_;
};

}  // namespace

bool suits_onednn(const Machine& machine, const Convolution& conv) {
  return choose(machine, conv).has_value();
}

std::unique_ptr<Kernel> prepare_onednn(const Machine& machine, const Group& group,
                                       const Convolution& conv) {
  const std::optional<Choice> choice = choose(machine, conv);
  if (!choice) fail(TN_INTERNAL, "oneDNN no longer takes a convolution that was claimed for it");
  const ThreadCount threads(choice->threads);
  return std::make_unique<OnednnConvolution>(machine, group, conv, *choice);
}

std::unique_ptr<Kernel> convert_onednn_weights(const Machine& machine,
                                               const Conversion& conversion) {
  const bool packs = conversion.to.tag != 0;
  const Desc packed =
      WeightLayouts::shared().desc_of((packs ? conversion.to : conversion.from).tag);
  const Desc plain = row_major(dims_of(packed));
  const int workers = machine.workers(element_count(conversion.shape));
  const ThreadCount threads(workers);
  return std::make_unique<Reorder>(
      dnnl::reorder::primitive_desc(engine(), packs ? plain : packed, engine(),
                                    packs ? packed : plain, with_our_scratch()),
      workers);
}

}  // namespace tenon::cpu::spatial
