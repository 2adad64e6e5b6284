// All that a program needs. A plugin includes plugin/KIND.hpp.
#pragma once

#include <tenon/data.hpp>
#include <tenon/model.hpp>
#include <tenon/ops.hpp>
#include <tenon/surgery.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>
