// The layers that read a feature map inside boxes, and what they share with those that make boxes.
#pragma once

#include "backends/reference/operands.h"
#include "backends/shared/boxes.h"

namespace nnshim::reference {

void run(const RoiPooling& layer, const Operands& operands);
void run(const RoiAlign& layer, const Operands& operands);
void run(const HeatmapMaxKeypoint& layer, const Operands& operands);

// Throws if a box's corners are the wrong way round, or NaN.
std::vector<Box> read_boxes(const Operands& operands, size_t input);

}  // namespace nnshim::reference
