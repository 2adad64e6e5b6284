// Ops along axes.
#include "families.hpp"
#include "geometry.hpp"

namespace tenon::cuda {
namespace {

std::optional<Combiner> combiner_of(const Node& node) {
  if (node.is("argmax") && node.attrs().only({"axis"})) return Combiner::argmax;
  if (!node.attrs().only({"axes", "keep_dims"})) return std::nullopt;
  if (node.is("sum")) return Combiner::sum;
  if (node.is("prod")) return Combiner::prod;
  if (node.is("amax")) return Combiner::amax;
  if (node.is("amin")) return Combiner::amin;
  return std::nullopt;
}

double result_of_nothing(Combiner combiner, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (combiner == Combiner::amax) return dtype == DType::boolean ? 0 : -infinity;
  if (combiner == Combiner::amin) return infinity;
  return combiner == Combiner::prod ? 1 : 0;
}

bool accepts_reduction(const Graph& graph, const Node& node) {
  return combiner_of(node) && operand(graph, node, 0).dtype() != DType::uint64;
}

void prepare_reduction(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Value x = group.input(0);
  Reduction reduction{};
  reduction.combiner = combiner_of(group.node()).value_or(Combiner::sum);
  Shape axes = reduction.combiner == Combiner::argmax ? Shape{axis_of(group, x.shape().size())}
                                                      : group.node().attrs().at<Shape>("axes");
  for (int64_t& axis : axes) axis = normalize_axis(axis, std::ssize(x.shape()));
  reduction.fold = make_fold(x.shape(), (kernel.layout(0) = group.offered(0)).strides, axes);
  reduction.type = type_of(x.dtype());
  reduction.real_start = result_of_nothing(reduction.combiner, x.dtype());
  reduction.whole_start = visit_dtype(x.dtype(), [&]<class T>(T) {
    return element_cast<int64_t>(element_cast<T>(reduction.real_start));
  });
  kernel.scratch_bytes = reduction.fold.scratch_bytes();
  kernel.body = [reduction](const Operands& operands) mutable {
    reduction.x = operands.input(0);
    reduction.y = operands.out<std::byte>();
    reduction.fold.partials = operands.scratch();
    operands.run(reduction);
  };
}

bool accepts_scan(const Graph& /*graph*/, const Node& node) {
  return node.is("cumsum") && node.attrs().only({"axis", "reverse"});
}

void prepare_scan(const Libraries& /*libraries*/, const Group& group, DeviceKernel& kernel) {
  const Value x = group.input(0);
  const Around around(x.shape(), axis_of(group, x.shape().size()));
  const Type type = type_of(x.dtype());
  const bool is_reversed = group.node().attrs().at<bool>("reverse");
  kernel.may_overwrite(0, 0);
  kernel.body = [=](const Operands& operands) {
    operands.run(Scan{operands.input(0), operands.out<std::byte>(), type, around.outer,
                      around.extent, around.inner, is_reversed});
  };
}

}  // namespace

const Family reduction_family{accepts_reduction, prepare_reduction};
const Family scan_family{accepts_scan, prepare_scan};

}  // namespace tenon::cuda
