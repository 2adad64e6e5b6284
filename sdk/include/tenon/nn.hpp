// Layers and models.
#pragma once

#include <tenon/nn/layers.hpp>
#include <tenon/nn/module.hpp>
#include <tenon/nn/sequential.hpp>
