// What the operating system says about this machine.
#pragma once

#include <algorithm>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#include <unistd.h>
#endif

#include "block.h"

namespace npl {

inline int usable_cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(int(std::thread::hardware_concurrency()), 1);
}

// The cache that one core can count on. A server's reported size is shared by many.
inline Index cache_bytes() {
  constexpr Index kLeast = 4 << 20, kMost = 16 << 20;
#if defined(_SC_LEVEL3_CACHE_SIZE)
  static const Index reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (reported > 0) return std::clamp(reported / 2, kLeast, kMost);
#endif
  return kMost;
}

}  // namespace npl
