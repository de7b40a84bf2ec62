#pragma once

#include <cstdint>
#include <utility>

#include "graph/layers/elementwise.h"
#include "graph/layers/reduction.h"

namespace nnshim::reference {

double apply(BinaryOperation operation, double a, double b);
int64_t apply(BinaryOperation operation, int64_t a, int64_t b);

double apply(UnaryOperation operation, double x);
double apply(const Activation& layer, double x);

// The operation that a reduction folds with, and its identity.
std::pair<BinaryOperation, double> fold_of(ReduceOperation operation);

}  // namespace nnshim::reference
