#include "passes/view.h"

#include <algorithm>
#include <utility>

namespace nnshim::passes {

View::View(const Shape& shape, const std::vector<Runs>& axes, int64_t start) : shape_(shape), start_(start) {
  for (const Runs& axis : axes) {
    for (const Run& run : axis) {
      if (!runs_.empty() && runs_.back().stride == run.size * run.stride) {
        runs_.back() = {runs_.back().size * run.size, run.stride};
      } else if (run.size > 1) {
        runs_.push_back(run);
      }
    }
  }
}

// The runs of each axis.
std::optional<std::vector<View::Runs>> View::split(const Shape& shape) const {
  std::vector<Runs> axes(shape.rank());
  Runs left = runs_;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (int64_t size = shape[axis]; size > 1;) {
      Run& run = left.back();
      const int64_t taken = std::min(size, run.size);
      if (size % taken != 0 || run.size % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, run.stride});
      size /= taken;
      run = {run.size / taken, run.stride * taken};
      if (run.size == 1) left.pop_back();
    }
  }
  return axes;
}

bool View::can_follow(NodeView node) {
  const auto* concat = node.layer().as<Concat>();
  const std::vector<ValueId>& inputs = node.node().inputs;
  const bool repeats = concat != nullptr && std::count(inputs.begin(), inputs.end(), inputs[0]) == std::ssize(inputs);
  return (repeats || node.layer().is_in(Family<Reshape, Transpose, Tile, Slice, Splitter>{})) &&
         same_encoding(node.input(0), node.output());
}

std::optional<View> View::after(NodeView node, size_t index) const {
  const Layer& layer = node.layer();
  const Shape& shape = node.output(index).shape;
  if (layer.as<Reshape>() != nullptr) return View(shape, {runs_}, start_);
  std::optional<std::vector<Runs>> axes = split(shape_);
  if (!axes || shape.rank() != shape_.rank()) return std::nullopt;

  if (const auto* transpose = layer.as<Transpose>()) {
    std::vector<Runs> moved;
    for (const uint32_t axis : transpose->order) moved.push_back((*axes)[axis]);
    return View(shape, moved, start_);
  }
  const auto* slice = layer.as<Slice>();
  const auto* splitter = layer.as<Splitter>();
  int64_t start = start_;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Runs& runs = (*axes)[axis];
    if (shape[axis] > shape_[axis]) runs.insert(runs.begin(), {shape[axis] / shape_[axis], 0});
    if (shape[axis] >= shape_[axis]) continue;
    if (runs.size() != 1) return std::nullopt;
    start += runs[0].stride * (slice != nullptr ? slice->begin : splitter->origins[index])[axis];
    runs[0].size = shape[axis];
  }
  return View(shape, *axes, start);
}

std::optional<View> View::broadcast_to(const Shape& shape) const {
  Shape own = shape_;
  while (own.rank() < shape.rank()) own.insert(0, 1);
  std::optional<std::vector<Runs>> axes = split(own);
  if (!axes) return std::nullopt;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (own[axis] == 1) (*axes)[axis] = {{shape[axis], 0}};
  }
  return View(shape, *axes, start_);
}

View View::inverse(const Shape& source) const {
  std::vector<std::pair<int64_t, Run>> by_stride;
  int64_t stride = shape_.elements();
  for (const Run& run : runs_) by_stride.push_back({run.stride, {run.size, stride /= run.size}});
  std::sort(by_stride.begin(), by_stride.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  Runs runs;
  for (const auto& [old_stride, run] : by_stride) runs.push_back(run);
  return {source, {runs}, 0};
}

std::optional<HeadMatrices> View::as_matrices(int64_t rows, int64_t columns) const {
  const std::optional<std::vector<Runs>> axes = split({shape_.elements() / (rows * columns), rows, columns});
  if (!axes || (*axes)[1].size() > 1 || (*axes)[2].size() > 1) return std::nullopt;
  const auto stride = [&](int axis) { return (*axes)[axis].empty() ? 1 : (*axes)[axis][0].stride; };
  HeadMatrices matrices{{start_}, stride(1), stride(2)};
  for (const Run& run : (*axes)[0]) {
    for (const int64_t start : std::exchange(matrices.starts, {})) {
      for (int64_t i = 0; i < run.size; ++i) matrices.starts.push_back(start + i * run.stride);
    }
  }
  return matrices;
}

}  // namespace nnshim::passes
