#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

#include "backends/reference/families.h"
#include "backends/reference/regions.h"
#include "graph/layers/indexing.h"

namespace nnshim::reference {
namespace {

std::vector<float> read_floats(const Operands& operands, size_t input) {
  const Reals reals = operands.reals(input);
  return {reals.begin(), reals.end()};
}

void run(const DetectionPostProcess& layer, const Operands& operands) {
  const std::array inputs = {read_floats(operands, 0), read_floats(operands, 1), read_floats(operands, 2)};
  const int64_t anchors = operands.input(2).shape[0];
  const int64_t columns = int64_t{layer.classes} + 1;
  std::vector<float> best(anchors, -std::numeric_limits<float>::infinity());
  for (int64_t i = 0; i < anchors * columns; ++i) {
    if (i % columns != 0) best[i / columns] = std::max(best[i / columns], inputs[1][i]);
  }

  std::array<std::vector<float>, 4> outputs;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].resize(operands.output(i).elements());
  const auto reader = [&](size_t input) { return [&values = inputs[input]](int64_t index) { return values[index]; }; };
  const Detector detector(layer, anchors);
  const Buffer scratch(detector.scratch_bytes());
  detector.run(
      {reader(0), reader(1), reader(2), outputs[0].data(), outputs[1].data(), outputs[2].data(), outputs[3].data()},
      best.data(), scratch.data());
  for (size_t i = 0; i < outputs.size(); ++i) operands.write(Reals(outputs[i].begin(), outputs[i].end()), i);
}

// Moves and scales a box by dx, dy, dw, dh, and clips it to an image whose size is height, width.
Box transform(const Box& box, const double* deltas, const double* image_size) {
  Box moved;
  for (const int axis : {0, 1}) {
    const double size = box[axis + 2] - box[axis];
    const double centre = box[axis] + size * (0.5 + deltas[axis]);
    const double half = size * std::exp(deltas[axis + 2]) / 2;
    const auto clip = [&](double x) { return static_cast<float>(std::min(std::max(x, 0.0), image_size[1 - axis])); };
    moved[axis] = clip(centre - half);
    moved[axis + 2] = clip(centre + half);
  }
  return moved;
}

void run(const AxisAlignedBboxTransform& /*layer*/, const Operands& operands) {
  const std::vector<Box> boxes = read_boxes(operands, 0);
  const Reals deltas = operands.reals(1);
  const Integers images = operands.integers(2);
  const Reals image_sizes = operands.reals(3);
  Reals output;
  for (size_t at = 0; at < deltas.size(); at += 4) {
    const size_t row = at / operands.input(1).shape[1];
    const int64_t image = checked_index(images[row], operands.input(3).shape[0]);
    const Box moved = transform(boxes[row], &deltas[at], &image_sizes[image * 2]);
    output.insert(output.end(), moved.begin(), moved.end());
  }
  operands.write(output);
}

// Results whose number depends on the data.
class Findings {
 public:
  void add(const Detection& detection, int64_t image) {
    scores_.push_back(detection.score);
    boxes_.insert(boxes_.end(), detection.box.begin(), detection.box.end());
    labels_.push_back(detection.label);
    images_.push_back(static_cast<double>(image));
  }

  void write(const Operands& operands, bool with_labels) const {
    std::vector<Reals> outputs = {scores_, boxes_, images_, {static_cast<double>(scores_.size())}};
    if (with_labels) outputs.insert(outputs.begin() + 2, labels_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].resize(operands.output(i).elements());
      operands.write(outputs[i], i);
    }
  }

 private:
  Reals scores_;
  Reals boxes_;
  Reals labels_;
  Reals images_;
};

float decay(const BoxWithNmsLimit& layer, float iou) {
  if (layer.kernel == NmsKernel::kGaussian) return std::exp(-iou * iou / layer.sigma);
  if (iou < layer.iou_threshold) return 1;
  return layer.kernel == NmsKernel::kLinear ? 1 - iou : 0;
}

// Takes the best of one class again and again, each time lowering the scores of those that it overlaps.
void soft_suppress(const BoxWithNmsLimit& layer, std::vector<Detection> pending, size_t most,
                   std::vector<Detection>& kept) {
  for (size_t count = 0; count < most && !pending.empty(); ++count) {
    const auto best = std::min_element(pending.begin(), pending.end(), outranks);
    kept.push_back(*best);
    pending.erase(best);
    for (Detection& other : pending) other.score *= decay(layer, overlap(other.box, kept.back().box));
    std::erase_if(pending, [&](const Detection& other) { return !(other.score >= layer.decayed_score_threshold); });
  }
}

void run(const BoxWithNmsLimit& layer, const Operands& operands) {
  const std::vector<float> scores = read_floats(operands, 0);
  const std::vector<Box> boxes = read_boxes(operands, 1);
  const Integers images = operands.integers(2);
  const int64_t classes = operands.input(0).shape[1];
  const size_t most = layer.max_detections < 0 ? scores.size() : layer.max_detections;

  Findings findings;
  for (size_t begin = 0, end = 0; begin < images.size(); begin = end) {
    while (end < images.size() && images[end] == images[begin]) ++end;
    std::vector<Detection> kept;
    for (int32_t label = 1; label < classes; ++label) {
      std::vector<Detection> pending;
      for (size_t row = begin; row < end; ++row) {
        const auto index = static_cast<int32_t>(row * classes + label);
        if (scores[index] > layer.score_threshold) pending.push_back({{scores[index], label, index}, boxes[index]});
      }
      soft_suppress(layer, std::move(pending), most, kept);
    }
    std::sort(kept.begin(), kept.end(), outranks);
    kept.resize(std::min(kept.size(), most));
    std::stable_sort(kept.begin(), kept.end(),
                     [](const Detection& a, const Detection& b) { return a.label < b.label; });
    for (const Detection& detection : kept) findings.add(detection, images[begin]);
  }
  findings.write(operands, true);
}

bool is_sizeable(const Box& box, float min_size, const double* image_size) {
  return box[2] - box[0] > min_size && box[3] - box[1] > min_size && (box[0] + box[2]) / 2 < image_size[1] &&
         (box[1] + box[3]) / 2 < image_size[0];
}

void run(const GenerateProposals& layer, const Operands& operands) {
  const std::vector<float> scores = read_floats(operands, 0);
  const Reals deltas = operands.reals(1);
  const std::vector<Box> anchors = read_boxes(operands, 2);
  const Reals image_sizes = operands.reals(3);
  const ImageDims dims = image_dims(operands.input(0).shape, Layout::kNhwc);
  const int64_t each = dims.height * dims.width * dims.channels;

  Findings findings;
  for (int64_t image = 0; image < dims.batches && each > 0; ++image) {
    const double* image_size = &image_sizes[image * 2];
    const auto box_at = [&](int32_t index) {
      const int64_t row = index / dims.channels / dims.width;
      const int64_t column = index / dims.channels % dims.width;
      const float x = static_cast<float>(column) * layer.stride_x;
      const float y = static_cast<float>(row) * layer.stride_y;
      const Box& anchor = anchors[index % dims.channels];
      return transform({anchor[0] + x, anchor[1] + y, anchor[2] + x, anchor[3] + y},
                       &deltas[(image * each + index) * 4], image_size);
    };
    std::vector<Candidate> candidates;
    for (int32_t index = 0; index < each; ++index) {
      if (const float score = scores[image * each + index]; !std::isnan(score)) candidates.push_back({score, 0, index});
    }
    if (layer.max_before_nms > 0 && layer.max_before_nms < std::ssize(candidates)) {
      std::nth_element(candidates.begin(), candidates.begin() + layer.max_before_nms, candidates.end(), outranks);
      candidates.resize(layer.max_before_nms);
    }
    std::erase_if(candidates,
                  [&](const Candidate& one) { return !is_sizeable(box_at(one.index), layer.min_size, image_size); });

    std::vector<Detection> room(operands.output().elements() / dims.batches);
    for (const Detection& kept : suppress(candidates, box_at, just_below(layer.iou_threshold), each, room))
      findings.add(kept, image);
  }
  findings.write(operands, false);
}

// A box's score only falls, so it is brought up to date with the boxes kept since its last turn when it comes first.
void run(const NonMaxSuppression& layer, const Operands& operands) {
  struct Waiting {
    float score;
    int64_t index;
    size_t compared = 0;  // with this many of the boxes that are kept
  };
  const std::vector<float> corners = read_floats(operands, 0);
  const auto box = [&](int64_t index) {
    const auto [top, bottom] = std::minmax(corners[4 * index], corners[4 * index + 2]);
    const auto [left, right] = std::minmax(corners[4 * index + 1], corners[4 * index + 3]);
    return Box{left, top, right, bottom};
  };
  // Among equal scores the heap decides, as it does in LiteRT.
  const auto is_worse = [](const Waiting& a, const Waiting& b) { return a.score < b.score; };
  std::priority_queue<Waiting, std::vector<Waiting>, decltype(is_worse)> waiting(is_worse);
  const std::vector<float> scores = read_floats(operands, 1);
  for (int64_t index = 0; index < std::ssize(scores); ++index) {
    if (scores[index] > layer.score_threshold) waiting.push({scores[index], index});
  }

  Integers kept;
  Reals kept_scores;
  while (!waiting.empty() && kept.size() < layer.max_boxes) {
    const Waiting best = waiting.top();
    waiting.pop();
    float score = best.score;
    for (size_t i = kept.size(); i-- > best.compared && score > layer.score_threshold;) {
      const float iou = overlap(box(best.index), box(kept[i]));
      if (layer.sigma > 0) score *= std::exp(-0.5F / layer.sigma * iou * iou);
      if (iou >= layer.iou_threshold) score = NAN;
    }
    if (score == best.score) {
      kept.push_back(best.index);
      kept_scores.push_back(score);
    } else if (score > layer.score_threshold) {
      waiting.push({score, best.index, kept.size()});
    }
  }
  operands.write(Integers{std::ssize(kept)}, 2);
  kept.resize(layer.max_boxes);
  kept_scores.resize(layer.max_boxes);
  operands.write(kept, 0);
  operands.write(kept_scores, 1);
}

}  // namespace

bool run_detection(const Layer& layer, const Operands& operands) {
  return layer.visit(DetectionLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
