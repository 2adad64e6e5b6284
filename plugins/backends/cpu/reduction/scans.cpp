// argmax and cumsum, which walk each line along their axis in order.
#include "common/scalar_math.hpp"
#include "families.hpp"
#include "node_kernel.hpp"
#include "parallel.hpp"

namespace tenon::cpu {
namespace {

template <class T>
int64_t argmax_of(const T* x, int64_t count, int64_t stride) {
  int64_t best = 0;
  for (int64_t at = 1; at < count; ++at) {
    if (scalar::beats(x[at * stride], x[best * stride])) best = at;
  }
  return best;
}

template <class T>
void cumsum_of(const T* x, T* y, int64_t count, int64_t stride) {
  using Total = std::conditional_t<std::floating_point<T>, double, T>;
  Total total = 0;
  for (int64_t at = 0; at < count; ++at) {
    total = scalar::add<Total>(total, x[at * stride]);
    y[at * stride] = static_cast<T>(total);
  }
}

DType computed_as(DType dtype) { return dtype == DType::boolean ? DType::uint8 : dtype; }

class ScanKernel final : public NodeKernel {
 public:
  ScanKernel(const Machine& machine, const Group& group)
      : NodeKernel(machine, group),
        dtype_(computed_as(group.input(0).dtype())),
        around_(shape(0), axis_of(group)),
        is_argmax_(group.node().is("argmax")),
        is_reversed_(group.node().attrs().at("reverse", false)) {
    if (!is_argmax_) may_overwrite(0, 0);
  }

  void launch(const Launch& launch) override {
    const int64_t lines = around_.extent == 0 ? 0 : around_.outer * around_.inner;
    parallel_for(machine_.workers(4 * lines * around_.extent, lines), lines, [&](Range range, int) {
      visit_dtype(dtype_, [&]<class T>(T) {
        if constexpr (std::same_as<T, float> || is_integer(dtype_of<T>)) scan<T>(launch, range);
      });
    });
  }

 private:
  template <class T>
  void scan(const Launch& launch, Range lines) const {
    const auto [outer, extent, inner] = around_;
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const int64_t first =
          (line / inner * extent + (is_reversed_ ? extent - 1 : 0)) * inner + line % inner;
      const T* x = launch.in<T>(0) + first;
      if (is_argmax_) {
        launch.out<int64_t>()[line] = argmax_of(x, extent, inner);
      } else {
        cumsum_of(x, launch.out<T>() + first, extent, is_reversed_ ? -inner : inner);
      }
    }
  }

  DType dtype_;
  AroundAxis around_;
  bool is_argmax_;
  bool is_reversed_;
};

bool is_scan(const Graph& graph, const Node& node) {
  const bool is_known = (node.is("argmax") && node.attrs().only({"axis"})) ||
                        (node.is("cumsum") && node.attrs().only({"axis", "reverse"}));
  if (!is_known) return false;
  const DType dtype = computed_as(graph.value(node.input(0)).dtype());
  return dtype == DType::float32 || is_integer(dtype);
}

}  // namespace

constinit const Family scan_family{is_scan, make_kernel<ScanKernel>};

}  // namespace tenon::cpu
