// An op that fails when a backward pass reaches it.
#include <tenon/ops.hpp>
#include <tenon/plugin/op.hpp>

using namespace tenon;

TENON_PLUGIN("tripwire_op", "1.0", registrar) {
  const Rule alike = [](const Call& call) { return like(call[0]); };
  add_op(registrar, {.domain = "test",
                     .name = "tripwire",
                     .shape = alike,
                     .lower = [](const Call& call) { return call[0] + 1; },
                     .gradient =
                         [](const Backward& call) {
                           return issue(call.runtime(), find_op(call.runtime(), "trip", "test"),
                                        Tensors{call.dy()}, {}, 1);
                         }});
  add_op(registrar,
         {.domain = "test",
          .name = "trip",
          .shape = alike,
          .compute = [](const Call&, std::span<const Tensor>) { fail(TN_INVALID, "tripped"); }});
}
