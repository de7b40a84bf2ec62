#pragma once

#include <cstdint>

struct AHardwareBuffer;
struct ARect;

enum { AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM = 1, AHARDWAREBUFFER_FORMAT_BLOB = 0x21 };
enum : uint64_t { AHARDWAREBUFFER_USAGE_CPU_READ_MASK = 0xF, AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK = 0xF0 };

struct AHardwareBuffer_Desc {
  uint32_t width;
  uint32_t format;
  uint64_t usage;
};

void AHardwareBuffer_describe(const AHardwareBuffer* buffer, AHardwareBuffer_Desc* desc);
void AHardwareBuffer_acquire(AHardwareBuffer* buffer);
void AHardwareBuffer_release(AHardwareBuffer* buffer);
int AHardwareBuffer_lock(AHardwareBuffer* buffer, uint64_t usage, int32_t fence, const ARect* rect, void** data);
int AHardwareBuffer_unlock(AHardwareBuffer* buffer, int32_t* fence);
