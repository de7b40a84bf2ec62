#include "backends/shared/boxes.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nnshim {

float overlap(const Box& a, const Box& b) {
  const float area_a = (a[2] - a[0]) * (a[3] - a[1]);
  const float area_b = (b[2] - b[0]) * (b[3] - b[1]);
  if (!(area_a > 0 && area_b > 0)) return 0;
  const auto shared_length = [&](int axis) {
    return std::max(std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]), 0.0F);
  };
  const float shared = shared_length(0) * shared_length(1);
  const float ratio = shared / (area_a + area_b - shared);
  return std::isnan(ratio) ? 0 : ratio;
}

std::span<Detection> suppress(std::span<Candidate> candidates, FunctionRef<Box(int32_t index)> box_at,
                              float iou_threshold, int64_t most_per_label, std::span<Detection> kept) {
  // A heap rather than a sort, as `kept` usually fills after a few of thousands.
  const auto ranks_lower = [](const Candidate& a, const Candidate& b) { return outranks(b, a); };
  std::make_heap(candidates.begin(), candidates.end(), ranks_lower);
  size_t count = 0;
  for (auto end = candidates.end(); end != candidates.begin() && count < kept.size(); --end) {
    std::pop_heap(candidates.begin(), end, ranks_lower);
    const Detection next = {end[-1], box_at(end[-1].index)};
    int64_t rivals = 0;
    const bool is_covered =
        std::any_of(kept.begin(), kept.begin() + static_cast<ptrdiff_t>(count), [&](const Detection& better) {
          if (better.label != next.label) return false;
          ++rivals;
          return overlap(better.box, next.box) > iou_threshold;
        });
    if (!is_covered && rivals < most_per_label) kept[count++] = next;
  }
  return kept.first(count);
}

// The candidates' room serves again for the classes of one box.
size_t Detector::scratch_bytes() const {
  return most_kept() * sizeof(Detection) + std::max<size_t>(most_candidates(), layer_.classes) * sizeof(Candidate);
}

Box Detector::decode(const Tensors& tensors, int64_t anchor) const {
  const std::array<double, 4> scales = {layer_.scale_y, layer_.scale_x, layer_.scale_height, layer_.scale_width};
  const auto delta = [&](int part) { return tensors.encodings(anchor * 4 + part) / scales[part]; };
  Box box;
  for (const int axis : {0, 1}) {
    const double size = tensors.anchors(anchor * 4 + axis + 2);
    const auto centre = static_cast<float>(delta(axis) * size + tensors.anchors(anchor * 4 + axis));
    const auto half = static_cast<float>(0.5 * std::exp(delta(axis + 2)) * size);
    box[axis] = centre - half;
    box[axis + 2] = centre + half;
  }
  return box;
}

Candidate* Detector::add_classes(const Tensors& tensors, int32_t anchor, float threshold, Candidate* end) const {
  const int64_t classes = layer_.classes;
  for (int32_t label = 0; label < classes; ++label) {
    const float score = tensors.scores(anchor * (classes + 1) + 1 + label);
    if (score >= threshold) *end++ = {score, label, anchor};
  }
  return end;
}

void Detector::run(const Tensors& tensors, const float* best_scores, std::byte* scratch) const {
  const std::span room(reinterpret_cast<Detection*>(scratch), most_kept());
  auto* const candidates = reinterpret_cast<Candidate*>(scratch + room.size_bytes());
  Candidate* end = candidates;
  for (int32_t anchor = 0; anchor < anchors_; ++anchor) {
    if (!(best_scores[anchor] >= layer_.score_threshold)) continue;
    if (layer_.regular_nms) {
      end = add_classes(tensors, anchor, layer_.score_threshold, end);
    } else {
      *end++ = {best_scores[anchor], 0, anchor};
    }
  }
  const std::span kept = suppress(
      {candidates, end}, [&](int32_t anchor) { return decode(tensors, anchor); }, layer_.iou_threshold,
      layer_.regular_nms ? layer_.detections_per_class : layer_.max_detections, room);

  const int64_t rows_per_box = layer_.max_classes_per_detection;
  const int64_t rows = rows_per_box * layer_.max_detections;
  std::fill_n(tensors.boxes_out, rows * 4, 0.0F);
  std::fill_n(tensors.classes_out, rows, 0.0F);
  std::fill_n(tensors.scores_out, rows, 0.0F);
  *tensors.count_out = static_cast<float>(kept.size());
  const auto write = [&](int64_t row, const Candidate& candidate, const Box& box) {
    std::copy(box.begin(), box.end(), tensors.boxes_out + row * 4);
    tensors.classes_out[row] = static_cast<float>(candidate.label);
    tensors.scores_out[row] = candidate.score;
  };
  for (int64_t i = 0; i < std::ssize(kept); ++i) {
    if (layer_.regular_nms) {
      write(i, kept[i], kept[i].box);
      continue;
    }
    end = add_classes(tensors, kept[i].index, -std::numeric_limits<float>::infinity(), candidates);
    const int64_t best = std::min<int64_t>(rows_per_box, end - candidates);
    std::partial_sort(candidates, candidates + best, end, outranks);
    for (int64_t rank = 0; rank < best; ++rank) write(i * rows_per_box + rank, candidates[rank], kept[i].box);
  }
}

}  // namespace nnshim
