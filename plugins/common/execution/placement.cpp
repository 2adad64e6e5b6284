#include "placement.hpp"

namespace tenon {

Placement last_stop(DType dtype, ShapeView shape, const Placement& had, const Placement& wanted) {
  if (had.device != wanted.device && wanted.layout.is_row_major(shape))
    return Placement::row_major(dtype, shape, wanted.device == host ? had.device : host);
  if (had.device != wanted.device || (wanted.layout.tag && !had.is_open_to(*wanted.backend)))
    return Placement::row_major(dtype, shape, wanted.device);
  return had;
}

Instance<tn_kernel> prepare_conversion(const Backends& backends, DType dtype, ShapeView shape,
                                       const Placement& from, const Placement& to) {
  const tn_layout source = from.layout.to_c();
  const tn_layout target = to.layout.to_c();
  const tn_conversion conversion{sizeof conversion, to_c(dtype), 0,      shape.size(),
                                 shape.data(),      &source,     &target};
  Instance<tn_kernel> kernel;
  const auto ask = [&](const ChosenBackend* backend) {
    if (kernel->launch || !backend || backend->device != to.device || !backend->table->convert)
      return;
    check(backend->table->convert(backend->table->state, &conversion, kernel.out()));
  };
  ask(source.tag ? from.backend : to.backend);
  if (!source.tag && !target.tag) {
    for (const ChosenBackend& backend : backends.order) ask(&backend);
    ask(from.backend);  // it may no longer be chosen
  }
  if (!kernel->launch) fail(TN_INTERNAL, "no backend converts the layout of a ", dtype, shape);
  return kernel;
}

Instance<tn_kernel> prepare_group(const ChosenBackend& backend, const Graph& graph,
                                  const GroupOffer& offer) {
  std::vector<tn_layout> stated;
  std::vector<const tn_layout*> offered;
  stated.reserve(offer.offered.size());
  for (const Layout& layout : offer.offered) offered.push_back(&stated.emplace_back(layout.to_c()));
  const tn_group group{sizeof group,          graph.get(),          offer.nodes.data(),
                       offer.nodes.size(),    offer.inputs.data(),  offer.inputs.size(),
                       offer.outputs.data(),  offer.outputs.size(), offered.data(),
                       offer.invariant.data()};
  Instance<tn_kernel> kernel;
  check(backend.table->prepare(backend.table->state, &group, kernel.out()));
  return kernel;
}

}  // namespace tenon
