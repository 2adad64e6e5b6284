// argmax, argsort and cumsum, which take each line along their axis whole.
#include "common/sort_places.hpp"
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

template <class T>
void argsort_of(const T* x, std::span<int64_t> places, bool descending, int64_t* y,
                int64_t stride) {
  std::iota(places.begin(), places.end(), 0);
  sort_places(places, descending, [&](int64_t place) { return x[place * stride]; });
  for (int64_t rank = 0; rank < std::ssize(places); ++rank) y[rank * stride] = places[rank];
}

DType computed_as(DType dtype) { return dtype == DType::boolean ? DType::uint8 : dtype; }

class ScanKernel final : public NodeKernel {
 public:
  ScanKernel(const Machine& machine, const Group& group)
      : NodeKernel(machine, group),
        dtype_(computed_as(group.input(0).dtype())),
        around_(shape(0), axis_of(group)),
        is_argmax_(group.node().is("argmax")),
        is_argsort_(group.node().is("argsort")),
        is_descending_(group.node().attrs().at("descending", false)),
        is_reversed_(group.node().attrs().at("reverse", false)),
        lines_(around_.extent == 0 ? 0 : around_.outer * around_.inner),
        workers_(machine.workers((is_argsort_ ? 32 : 4) * lines_ * around_.extent, lines_)) {
    if (group.node().is("cumsum")) may_overwrite(0, 0);
    if (is_argsort_) scratch_bytes = workers_ * around_.extent * sizeof(int64_t);
  }

  void launch(const Launch& launch) override {
    parallel_for(workers_, lines_, [&](Range range, int worker) {
      visit_dtype(dtype_, [&]<class T>(T) {
        if constexpr (std::same_as<T, float> || is_integer(dtype_of<T>))
          scan<T>(launch, range, worker);
      });
    });
  }

 private:
  template <class T>
  void scan(const Launch& launch, Range lines, int worker) const {
    const auto [outer, extent, inner] = around_;
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const int64_t first =
          (line / inner * extent + (is_reversed_ ? extent - 1 : 0)) * inner + line % inner;
      const T* x = launch.in<T>(0) + first;
      if (is_argmax_) {
        launch.out<int64_t>()[line] = argmax_of(x, extent, inner);
      } else if (is_argsort_) {
        argsort_of(x, std::span(launch.scratch<int64_t>() + worker * extent, extent),
                   is_descending_, launch.out<int64_t>() + first, inner);
      } else {
        cumsum_of(x, launch.out<T>() + first, extent, is_reversed_ ? -inner : inner);
      }
    }
  }

  DType dtype_;
  AroundAxis around_;
  bool is_argmax_;
  bool is_argsort_;
  bool is_descending_;
  bool is_reversed_;
  int64_t lines_;
  int workers_;
};

bool is_scan(const Graph& graph, const Node& node) {
  const bool is_known = (node.is("argmax") && node.attrs().only({"axis"})) ||
                        (node.is("argsort") && node.attrs().only({"axis", "descending"})) ||
                        (node.is("cumsum") && node.attrs().only({"axis", "reverse"}));
  if (!is_known) return false;
  const DType dtype = computed_as(graph.value(node.input(0)).dtype());
  return dtype == DType::float32 || is_integer(dtype);
}

}  // namespace

constinit const Family scan_family{is_scan, make_kernel<ScanKernel>};

}  // namespace tenon::cpu
