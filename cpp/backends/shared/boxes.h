// Non-maximum suppression, and the detection post-processor that is built on it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/function_ref.h"
#include "graph/layers/detection.h"

namespace nnshim {

// The low corner, then the high one. Nothing here cares which axis comes first.
using Box = std::array<float, 4>;

// Intersection over union; 0 if either box is empty.
float overlap(const Box& a, const Box& b);

struct Candidate {
  float score = 0;  // never NaN
  int32_t label = 0;
  int32_t index = 0;
};

// Best first. Ties go to the lower label, then to the lower index.
inline bool outranks(const Candidate& a, const Candidate& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.label != b.label ? a.label < b.label : a.index < b.index;
}

struct Detection : Candidate {
  Box box = {};
};

// Goes through the candidates from the best down, and keeps each one unless its label has its fill or a kept box of
// that label overlaps it by more than the threshold. Stops when `kept` is full, and returns the part that it filled.
std::span<Detection> suppress(std::span<Candidate> candidates, FunctionRef<Box(int32_t index)> box_at,
                              float iou_threshold, int64_t most_per_label, std::span<Detection> kept);

// A DetectionPostProcess over tensors that are read an element at a time, since few of their elements matter.
class Detector {
 public:
  using Elements = FunctionRef<float(int64_t index)>;
  struct Tensors {
    Elements encodings;
    Elements scores;
    Elements anchors;
    float* boxes_out;
    float* classes_out;
    float* scores_out;
    float* count_out;
  };

  Detector(const DetectionPostProcess& layer, int64_t anchors) : layer_(layer), anchors_(anchors) {}

  size_t scratch_bytes() const;
  // `best_scores` has each anchor's highest score, the background's and NaNs aside. `scratch` is aligned to 4 bytes.
  void run(const Tensors& tensors, const float* best_scores, std::byte* scratch) const;

 private:
  size_t most_candidates() const { return anchors_ * (layer_.regular_nms ? layer_.classes : 1); }
  size_t most_kept() const { return std::min<size_t>(most_candidates(), layer_.max_detections); }
  Box decode(const Tensors& tensors, int64_t anchor) const;
  Candidate* add_classes(const Tensors& tensors, int32_t anchor, float threshold, Candidate* end) const;

  DetectionPostProcess layer_;
  int64_t anchors_;
};

}  // namespace nnshim
