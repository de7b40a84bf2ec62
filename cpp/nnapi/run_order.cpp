#include "nnapi/run_order.h"

#include "base/error.h"

namespace nnshim::nnapi {
namespace {

constexpr uint32_t kNoWriter = UINT32_MAX;

bool is_computed(const Operand& operand) {
  return operand.lifetime == Lifetime::kTemporary || operand.lifetime == Lifetime::kOutput;
}

// The operation that writes each operand.
std::vector<uint32_t> find_writers(const Model& model) {
  const std::vector<Operand>& operands = model.operands();
  std::vector<uint32_t> writers(operands.size(), kNoWriter);
  std::vector<bool> is_read(operands.size());
  for (uint32_t index = 0; index < model.operations().size(); ++index) {
    const Operation& operation = model.operations()[index];
    for (const uint32_t input : operation.inputs) is_read[input] = true;
    for (const uint32_t output : operation.outputs) {
      require(is_computed(operands[output]), "operation ", index, " (", operation.code, ") writes operand ", output,
              ", which is a constant, omitted, or an input of the model");
      require(writers[output] == kNoWriter, "operand ", output, " is written twice, by operations ", writers[output],
              " and ", index);
      writers[output] = index;
    }
  }
  for (size_t index = 0; index < operands.size(); ++index) {
    // Files list tensors that nothing uses. NNAPI does not allow that.
    const bool is_needed =
        model.dialect() == Dialect::kNnapi || is_read[index] || operands[index].lifetime == Lifetime::kOutput;
    require(!is_needed || !is_computed(operands[index]) || writers[index] != kNoWriter, "operand ", index,
            " has no value: no operation writes it, and it is neither a constant nor an input of the model");
  }
  return writers;
}

}  // namespace

std::vector<uint32_t> find_run_order(const Model& model) {
  enum class Mark : uint8_t { kUnseen, kOnPath, kPlaced };
  struct Visit {
    uint32_t operation;
    size_t next_input;
  };

  const std::vector<Operation>& operations = model.operations();
  const std::vector<uint32_t> writers = find_writers(model);
  std::vector<Mark> marks(operations.size(), Mark::kUnseen);
  std::vector<uint32_t> order;
  std::vector<Visit> path;  // not the call stack, since a chain may be a million operations long
  const auto enter = [&](uint32_t operation) {
    if (marks[operation] == Mark::kPlaced) return;
    require(marks[operation] == Mark::kUnseen, "operation ", operation, " (", operations[operation].code,
            ") is on a cycle: it depends on its own output");
    marks[operation] = Mark::kOnPath;
    path.push_back({operation, 0});
  };

  for (uint32_t root = 0; root < operations.size(); ++root) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const std::vector<uint32_t>& inputs = operations[visit.operation].inputs;
      if (visit.next_input == inputs.size()) {
        marks[visit.operation] = Mark::kPlaced;
        order.push_back(visit.operation);
        path.pop_back();
      } else if (const uint32_t writer = writers[inputs[visit.next_input++]]; writer != kNoWriter) {
        enter(writer);
      }
    }
  }
  return order;
}

}  // namespace nnshim::nnapi
