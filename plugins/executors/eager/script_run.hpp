// Interpreting a script, on the calling thread.
#pragma once

#include "machine.hpp"
#include "script.hpp"

namespace tenon::eager {

/// As tn_program.run.
void run_script(const Script& script, const tn_run& run, const Stopwatch& stopwatch,
                Machine& machine, RecipeBook& recipes);

}  // namespace tenon::eager
