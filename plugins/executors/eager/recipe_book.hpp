// Asks the backends for kernels, and keeps a bounded number of them.
#pragma once

#include "recipe.hpp"
#include "store.hpp"

namespace tenon::eager {

/// A call but for its inputs.
struct Request {
  const tn_op* op;
  int64_t version;
  const tn_dict* attrs;
  size_t output_count;
};

class RecipeBook {
 public:
  /// With `host_compute`, a small op whose inputs are on the host goes to a backend of the host.
  RecipeBook(RuntimeRef runtime, Backends& backends, size_t capacity, bool host_compute);

  /// Fails as the op's shape rule does, or if nothing can compute it. An input that is left out is
  /// an empty value.
  RecipePtr find(const Request& request, std::span<const Value> inputs);

  /// To row-major on the device. If `copies`, it ends in new memory even if none is needed.
  Route route(const FormPtr& from, DeviceId device, bool copies = false);

  Value adopt(const Tensor& data, Store& store);

  size_t size() const { return recipes_.size(); }

 private:
  RecipePtr make(const Request& request, std::span<const Value> inputs) const;
  Graph graph_of(const Request& request, std::span<const Value> inputs) const;
  const ChosenBackend* claimant(const Graph& graph, const tn_op& op, bool host_first) const;
  Route make_route(const FormPtr& from, const Placement& wanted) const;
  RecipePtr make_move(const Form& from, const Placement& to, Recipe::Kind kind) const;

  RuntimeRef runtime_;
  Backends& backends_;
  bool host_compute_;
  BoundedCache<RecipePtr> recipes_;
  BoundedCache<Route> routes_;
  BoundedCache<FormPtr> forms_;
  Key key_;  ///< kept for its memory
};

FormPtr make_form(DType dtype, ShapeView shape, Placement placement);

}  // namespace tenon::eager
