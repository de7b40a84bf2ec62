#include "runtime/stage_cache.h"

#include <algorithm>
#include <functional>

#include "base/fork.h"
#include "convert/converter.h"
#include "runtime/folding.h"

namespace nnshim {

StageCache::StageCache(const nnapi::Model& model, Toolchain& toolchain)
    : model_(model),
      toolchain_(toolchain),
      constant_bytes_(constant_bytes(model)),
      last_read_(model.operands().size()) {
  const std::vector<uint32_t>& order = model.run_order();
  for (size_t position = 0; position < order.size(); ++position) {
    for (const uint32_t input : model.operations()[order[position]].inputs) last_read_[input] = position;
  }
  for (const uint32_t output : model.outputs()) last_read_[output] = order.size();
}

std::shared_ptr<const CompiledStage> StageCache::get(size_t begin, std::span<const Slot> slots) {
  const ForkGuard guard;
  if (auto stage = find(begin, slots)) return stage;
  const std::lock_guard lock(toolchain_.weights->building);
  if (auto stage = find(begin, slots)) return stage;  // another run has just built it
  auto stage = prepare(begin, slots);
  if (!stage) fail(ErrorKind::kState, describe_operation(model_, model_.run_order()[begin]), " lacks an input");
  return stage;
}

std::shared_ptr<const CompiledStage> StageCache::prepare(size_t begin, std::span<const Slot> slots) {
  ConstantFolder folder(toolchain_.backends, toolchain_.weights->folded, toolchain_.pool, constant_bytes_);
  Converter converter(model_, slots, folder);
  const size_t end = converter.convert_from(begin);
  if (end == begin) return nullptr;

  std::vector<uint32_t> computed;
  std::vector<std::pair<uint32_t, Slot>> frozen;
  for (size_t position = begin; position < end; ++position) {
    for (const uint32_t output : model_.operations()[model_.run_order()[position]].outputs) {
      if (last_read_[output] < end) continue;
      if (const std::optional<Tensor> tensor = converter.folded(output)) {
        frozen.emplace_back(output, Slot{Slot::State::kFrozen, tensor->type.shape, tensor->data});
      } else {
        computed.push_back(output);
      }
    }
  }

  Stage stage = converter.finish(computed);
  auto compiled = std::make_shared<const CompiledStage>(CompiledStage{
      end, std::move(stage.assumptions), std::move(stage.inputs), std::move(stage.outputs), std::move(frozen),
      Plan(stage.graph, toolchain_.backends, toolchain_.target, toolchain_.weights->packed, toolchain_.pool)});
  remember(begin, compiled);
  return compiled;
}

std::shared_ptr<const CompiledStage> StageCache::find(size_t begin, std::span<const Slot> slots) {
  const auto fits = [&](const std::shared_ptr<const CompiledStage>& stage) {
    return std::all_of(stage->assumptions.begin(), stage->assumptions.end(),
                       [&](const Assumption& assumption) { return assumption.holds(slots[assumption.operand]); });
  };
  const std::lock_guard lock(mutex_);
  auto& stages = stages_[begin];
  const auto found = std::find_if(stages.begin(), stages.end(), fits);
  if (found == stages.end()) return nullptr;
  std::rotate(stages.begin(), found, found + 1);
  return stages.front();
}

void StageCache::remember(size_t begin, std::shared_ptr<const CompiledStage> stage) {
  const std::lock_guard lock(mutex_);
  auto& stages = stages_[begin];
  if (stages.size() == kMaxCachedPlans) stages.pop_back();
  stages.insert(stages.begin(), std::move(stage));
}

}  // namespace nnshim
