#pragma once

#include <nnshim/NeuralNetworks.h>

#include <atomic>
#include <memory>
#include <optional>
#include <set>

#include "capi/mapping.h"
#include "capi/operand_type.h"

namespace nnshim::capi {

// One input or output of one compilation.
struct Role {
  uint64_t compilation = 0;  // its id, which unlike its address is never reused
  Side side = Side::kInput;
  uint32_t index = 0;

  auto operator<=>(const Role&) const = default;
};

// What a memory that we allocate is for: one tensor, in certain roles.
struct Domain {
  nnapi::OperandType type;
  std::set<Role> roles;
};

class Memory {
 public:
  explicit Memory(Mapping mapping) : mapping_(std::move(mapping)) {}
  explicit Memory(Domain domain);

  const std::optional<Domain>& domain() const { return domain_; }

  // These check a client's request for a part of the memory. A region starts at `offset`, and this gives its length.
  Bytes constant(size_t offset, size_t length) const;
  size_t region_length(const Role& role, size_t offset, size_t length) const;

  Access open(bool to_write) const;
  std::span<std::byte> region(const Role& role, size_t offset, size_t length) const;

  // An image in a hardware buffer can be bound, but its layout is the vendor's secret.
  bool is_opaque() const { return mapping_.open == nullptr; }

  // A domain's memory holds nothing until it is written, nor after a failed attempt.
  bool is_filled() const { return !domain_ || filled_; }
  void set_filled(bool filled) { filled_ = filled; }

  void copy_from(const Memory& source);

 private:
  void check_region(Side side, size_t offset, size_t length) const;

  Mapping mapping_;
  std::optional<Domain> domain_;
  std::atomic<bool> filled_ = false;
};

}  // namespace nnshim::capi

struct ANeuralNetworksMemory {
  std::shared_ptr<nnshim::capi::Memory> shared;
};
