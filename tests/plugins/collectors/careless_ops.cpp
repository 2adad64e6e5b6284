// Ops that square their input, and whose gradient rules are each wrong in one way.
#include <tenon/ops/elementwise.hpp>
#include <tenon/plugin/op.hpp>

TENON_PLUGIN("careless-ops", "0.1.0", registrar) {
  using namespace tenon;
  Op square{.domain = "careless",
            .shape = [](const Call& call) { return like(call[0]); },
            .lower = [](const Call& call) { return call[0] * call[0]; }};
  square.name = "half_slope";
  square.gradient = [](const Backward& call) { return call.dy() * call[0]; };
  add_op(registrar, square);

  square.name = "reads_more";
  square.reads = {shapes_only};
  add_op(registrar, square);
}
