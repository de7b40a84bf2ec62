#include "capi/memory.h"

#include <cstring>

#include "capi/client.h"
#include "capi/guard.h"
#include "capi/platform.h"

namespace nnshim::capi {

Memory::Memory(Domain domain) : domain_(std::move(domain)) {
  if (!domain_->type.is_static()) {
    refuse(ANEURALNETWORKS_OP_FAILED, "a memory for ", domain_->type, " needs all its dimensions set");
  }
  const MemoryBudget::Scope paid = Client::calling().pay();
  const Buffer buffer(byte_size(domain_->type));
  mapping_ = map_bytes({buffer.bytes().owner(), buffer.data()}, buffer.size());
}

Bytes Memory::constant(size_t offset, size_t length) const {
  require(!domain_ && !is_opaque(), "only a memory from a file descriptor or a BLOB can hold constants");
  check_region(Side::kInput, offset, length);
  const Access access = open(/*to_write=*/false);
  const Bytes value(access.get() + offset, length, access);
  // A lock that lasted as long as the model would keep the buffer from its other users.
  return mapping_.is_coherent ? value : Bytes::copy_of(value);
}

size_t Memory::region_length(const Role& role, size_t offset, size_t length) const {
  if (!domain_ && !is_opaque()) {
    check_region(role.side, offset, length);
    return length;
  }
  require(offset == 0 && length == 0, "this memory is bound whole, with offset and length 0, not ", offset, " and ",
          length);
  require(!domain_ || domain_->roles.contains(role), "the memory's description lacks this role");
  return mapping_.size;
}

Access Memory::open(bool to_write) const {
  if (is_opaque()) refuse(ANEURALNETWORKS_UNMAPPABLE, "a hardware buffer that is not a BLOB cannot be read or written");
  return mapping_.open(to_write);
}

void Memory::check_region(Side side, size_t offset, size_t length) const {
  require(length > 0, "the length is 0");
  require(offset <= mapping_.size && length <= mapping_.size - offset, length, " bytes at offset ", offset,
          " do not fit a memory of ", mapping_.size);
  require(side == Side::kOutput || mapping_.readable, "the memory is not readable");
  require(side == Side::kInput || mapping_.writable, "the memory is not writable");
}

void Memory::copy_from(const Memory& source) {
  if (&source == this) return;
  filled_ = false;
  if (is_opaque() || source.is_opaque())
    refuse(ANEURALNETWORKS_UNMAPPABLE, "of hardware buffers, only BLOBs can be copied");
  require(source.is_filled(), "the source has never been written, or the last attempt failed");
  if (domain_ && source.domain_) {
    const nnapi::OperandType& from = source.domain_->type;
    require(same_elements(from, domain_->type) && from.shape == domain_->type.shape, "the source is ", from,
            ", the destination ", domain_->type);
  }
  const size_t size = mapping_.size;
  require(source.mapping_.size == size, "the source has ", source.mapping_.size, " bytes, the destination ", size);
  source.check_region(Side::kInput, 0, size);
  check_region(Side::kOutput, 0, size);
  std::memcpy(open(/*to_write=*/true).get(), source.open(/*to_write=*/false).get(), size);
  filled_ = true;
}

}  // namespace nnshim::capi

using namespace nnshim::capi;

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return create(memory, [&] {
    return ANeuralNetworksMemory{std::make_shared<Memory>(map_descriptor(fd, offset, size, protect))};
  });
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* buffer, ANeuralNetworksMemory** memory) {
  return create(memory, [&] {
    return ANeuralNetworksMemory{
        std::make_shared<Memory>(platform::map_hardware_buffer(std::addressof(need(buffer, "buffer"))))};
  });
}

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* source, const ANeuralNetworksMemory* destination) {
  return guard([&] { need(destination, "destination").shared->copy_from(*need(source, "source").shared); });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }
