#pragma once

#include <cstdint>

#include "graph/layers/elementwise.h"

namespace nnshim::reference {

double apply(BinaryOperation operation, double a, double b);
int64_t apply(BinaryOperation operation, int64_t a, int64_t b);

double apply(UnaryOperation operation, double x);
double apply(const Activation& layer, double x);

}  // namespace nnshim::reference
