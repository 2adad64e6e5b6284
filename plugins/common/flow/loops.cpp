#include "loops.hpp"

namespace tenon::flow {

void check_turn(RuntimeRef runtime, int64_t turn) {
  const int64_t most = runtime.option("max_loop_turns").as_int;
  require(turn < most, "the loop has not ended after ", most,
          " turns; if it is meant to take more, raise the option max_loop_turns");
}

}  // namespace tenon::flow
