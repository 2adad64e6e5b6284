// All that a program needs. A plugin includes plugin/KIND.hpp.
#pragma once

#include <tenon/autograd.hpp>
#include <tenon/compile.hpp>
#include <tenon/data.hpp>
#include <tenon/eager.hpp>
#include <tenon/factories.hpp>
#include <tenon/index.hpp>
#include <tenon/interop.hpp>
#include <tenon/math.hpp>
#include <tenon/memory_manager.hpp>
#include <tenon/model.hpp>
#include <tenon/nn.hpp>
#include <tenon/operators.hpp>
#include <tenon/ops.hpp>
#include <tenon/optim.hpp>
#include <tenon/print.hpp>
#include <tenon/surgery.hpp>
#include <tenon/trace.hpp>
#include <tenon/trainer.hpp>
#include <tenon/workspace.hpp>
