#include "backends/reference/regions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/reference/coordinates.h"
#include "base/math.h"
#include "graph/layers/geometry.h"
#include "graph/layers/indexing.h"

namespace nnshim::reference {
namespace {

// One channel of one image.
struct Plane {
  const double* origin;
  ImageDims dims;

  Plane(const Array& images, int64_t image, int64_t channel)
      : origin(&images.values[offset_of({image, 0, 0, channel}, images.shape)]),
        dims(image_dims(images.shape, Layout::kNhwc)) {}

  double at(int64_t y, int64_t x) const { return origin[(y * dims.width + x) * dims.channels]; }

  // Past the last pixel, that pixel.
  double interpolate(double y, double x) const {
    const auto along_row = [&](int64_t row) {
      const int64_t left = std::min(static_cast<int64_t>(x), dims.width - 1);
      return std::lerp(at(row, left), at(row, std::min(left + 1, dims.width - 1)), x - std::floor(x));
    };
    const int64_t top = std::min(static_cast<int64_t>(y), dims.height - 1);
    return std::lerp(along_row(top), along_row(std::min(top + 1, dims.height - 1)), y - std::floor(y));
  }
};

// A bin's place along one axis: the `index`th of `count` in a region from `begin` to `end`, in pixels.
struct Bin {
  double begin;
  double end;
  int64_t index;
  int64_t count;
};

void pool_regions(const RoiPooling& layer, const Operands& operands,
                  FunctionRef<double(const Plane&, Bin y, Bin x)> pool) {
  const Array features = Array::of(operands, 0);
  const ImageDims dims = image_dims(features.shape, Layout::kNhwc);
  const Integers images = operands.integers(2);
  std::vector<Box> regions = read_boxes(operands, 1);
  for (size_t i = 0; i < regions.size(); ++i) {
    checked_index(images[i], dims.batches);
    auto& [left, top, right, bottom] = regions[i];
    const Box given = regions[i];
    regions[i] = {left / layer.stride_x, top / layer.stride_y, right / layer.stride_x, bottom / layer.stride_y};
    require(
        left >= 0 && top >= 0 && right <= static_cast<float>(dims.width) && bottom <= static_cast<float>(dims.height),
        "region ", i, ", ", given, ", leaves the ", dims.height, "x", dims.width, " features");
  }
  Reals output(operands.output().elements());
  for_each_coordinate(operands.output().shape, [&](const Coordinate& at, int64_t offset) {
    const Box& box = regions[at[0]];
    output[offset] = pool({features, images[at[0]], at[3]}, {box[1], box[3], at[1], layer.size.height},
                          {box[0], box[2], at[2], layer.size.width});
  });
  operands.write(output);
}

// The region's ends are rounded, and both are inside it.
Range pixels_of(const Bin& bin, int64_t size) {
  const int64_t first = std::llround(bin.begin);
  const int64_t length = std::llround(bin.end) - first + 1;
  return {std::min(first + length * bin.index / bin.count, size),
          std::min(first + ceil_div(length * (bin.index + 1), bin.count), size)};
}

// A region counts as at least a pixel wide.
Reals samples_of(const Bin& bin, uint32_t count) {
  const double step = std::max(bin.end - bin.begin, 1.0) / static_cast<double>(bin.count);
  Reals samples(count > 0 ? count : static_cast<size_t>(std::ceil(static_cast<float>(step))));
  for (size_t i = 0; i < samples.size(); ++i) {
    samples[i] = bin.begin + step * (static_cast<double>(bin.index) +
                                     (static_cast<double>(i) + 0.5) / static_cast<double>(samples.size()));
  }
  return samples;
}

struct Peak {
  double score;
  double x;
  double y;
};

// Fits a quadratic to the nine pixels around the highest, mirrored at the edges, and steps towards its top.
Peak find_peak(const Plane& heatmap, double tolerance) {
  const int64_t size = heatmap.dims.width;
  int64_t highest = 0;
  for (int64_t i = 1; i < size * size; ++i) {
    if (heatmap.at(0, i) > heatmap.at(0, highest)) highest = i;
  }
  const int64_t row = highest / size;
  const int64_t column = highest % size;
  const auto mirror = [&](int64_t i) { return i < size ? std::abs(i) : size - 2; };
  const auto near = [&](int dy, int dx) { return heatmap.at(mirror(row + dy), mirror(column + dx)); };
  const Peak pixel = {near(0, 0), static_cast<double>(column), static_cast<double>(row)};

  const double slope_x = (near(0, 1) - near(0, -1)) / 2;
  const double slope_y = (near(1, 0) - near(-1, 0)) / 2;
  const double xx = near(0, -1) - 2 * pixel.score + near(0, 1);
  const double yy = near(-1, 0) - 2 * pixel.score + near(1, 0);
  const double xy = (near(1, 1) - near(1, -1) - near(-1, 1) + near(-1, -1)) / 4;
  const double determinant = xx * yy - xy * xy;
  if (std::abs(determinant) < tolerance * (1 + xx * yy)) return pixel;

  double dx = (xy * slope_y - yy * slope_x) / determinant;
  double dy = (xy * slope_x - xx * slope_y) / determinant;
  constexpr double kLongestStep = 1.5;
  const double excess = std::max({std::abs(dx), std::abs(dy), kLongestStep}) / kLongestStep;
  dx /= excess;
  dy /= excess;
  const double rise = slope_x * dx + slope_y * dy + (xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy) / 2;
  return {pixel.score + rise, pixel.x + dx, pixel.y + dy};
}

}  // namespace

std::vector<Box> read_boxes(const Operands& operands, size_t input) {
  const Reals values = operands.reals(input);
  std::vector<Box> boxes(values.size() / 4);
  for (size_t i = 0; i < boxes.size(); ++i) {
    Box& box = boxes[i];
    for (size_t part = 0; part < 4; ++part) box[part] = static_cast<float>(values[i * 4 + part]);
    require(box[0] <= box[2] && box[1] <= box[3], "box ", i, " is ", box, ", expected x1 <= x2 and y1 <= y2");
  }
  return boxes;
}

void run(const RoiPooling& layer, const Operands& operands) {
  pool_regions(layer, operands, [](const Plane& plane, Bin bin_y, Bin bin_x) {
    const Range ys = pixels_of(bin_y, plane.dims.height);
    const Range xs = pixels_of(bin_x, plane.dims.width);
    if (ys.size() == 0 || xs.size() == 0) return 0.0;
    double highest = -std::numeric_limits<double>::infinity();
    for (int64_t y = ys.begin; y < ys.end; ++y) {
      for (int64_t x = xs.begin; x < xs.end; ++x) highest = std::max(highest, plane.at(y, x));
    }
    return highest;
  });
}

void run(const RoiAlign& layer, const Operands& operands) {
  pool_regions(layer.bins, operands, [&](const Plane& plane, Bin bin_y, Bin bin_x) {
    const Reals ys = samples_of(bin_y, layer.samples.height);
    const Reals xs = samples_of(bin_x, layer.samples.width);
    double sum = 0;
    for (const double y : ys) {
      for (const double x : xs) sum += plane.interpolate(y, x);
    }
    return sum / static_cast<double>(ys.size() * xs.size());
  });
}

void run(const HeatmapMaxKeypoint& /*layer*/, const Operands& operands) {
  const Array heatmaps = Array::of(operands, 0);
  const std::vector<Box> boxes = read_boxes(operands, 1);
  const auto size = static_cast<double>(heatmaps.shape[1]);
  // How flat a neighbourhood must be to have no top.
  const double tolerance = operands.input(0).dtype == DType::kFloat16 ? 1e-3 : 1e-5;
  Reals scores;
  Reals points;
  for_each_coordinate(operands.output().shape, [&](const Coordinate& at, int64_t /*offset*/) {
    const Box& box = boxes[at[0]];
    const Peak peak = find_peak({heatmaps, at[0], at[1]}, tolerance);
    scores.push_back(peak.score);
    points.push_back(std::lerp(box[0], box[2], (peak.x + 0.5) / size));
    points.push_back(std::lerp(box[1], box[3], (peak.y + 0.5) / size));
  });
  operands.write(scores, 0);
  operands.write(points, 1);
}

}  // namespace nnshim::reference
