// The devices that a check may be for, and how many CTAs each holds at once.
//
// The limits are those of the CUDA C++ Programming Guide, "Technical Specifications per Compute Capability"; the rest
// describes one product. The stand-in for the CUDA runtime is compiled with this header too, so it uses nothing but the
// standard library.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace kerneq {

inline constexpr int kMostCtaThreads = 1024;
inline constexpr int kMostThreadRegisters = 255;
inline constexpr int kProcessorRegisters = 65536;
/// What a CTA may have without asking for more.
inline constexpr int kPlainSharedBytes = 48 * 1024;
inline constexpr int kMostSharedBytes = 227 * 1024;
inline constexpr int kMostLocalBytes = 512 * 1024;
inline constexpr int kMostConstantBytes = 64 * 1024;
inline constexpr int kMostParameterBytes = 32764;

/// Of one CTA, static and dynamic together. A `capability` is 86 for sm_86.
[[nodiscard]] constexpr int most_shared_bytes(int capability) {
  switch (capability) {
    case 70:
    case 72: return 96 * 1024;
    case 75: return 64 * 1024;
    case 80:
    case 87: return 163 * 1024;
    case 86:
    case 89:
    case 120:
    case 121: return 99 * 1024;
    default: return capability < 70 ? kPlainSharedBytes : kMostSharedBytes;
  }
}

/// How many threads fit in an SM's registers. Each of its four quarters gives whole warps 256 registers at a time.
[[nodiscard]] constexpr int threads_with_registers(int registers) {
  const int of_warp = (std::max(registers, 1) * 32 + 255) / 256 * 256;
  return kProcessorRegisters / 4 / of_warp * 4 * 32;
}

struct DeviceProfile {
  int capability;
  const char* name;
  const char* product;  ///< as the driver gives it
  int processors;
  int threads_per_processor;
  int ctas_per_processor;
  int l2_kib;
  int persisting_l2_kib;
  std::uint64_t memory_gib;
  int memory_bus_bits;
  int copy_engines;
  int clock_mhz;
  int memory_clock_mhz;
  int single_to_double_ratio;

  [[nodiscard]] constexpr std::uint64_t memory_bytes() const { return memory_gib << 30U; }
  [[nodiscard]] constexpr bool is_geforce() const { return std::string_view(name).substr(0, 3) == "RTX"; }
  /// Whether it runs code for an architecture. A suffix ties that to one capability ("a"), or to its family ("f").
  [[nodiscard]] constexpr bool runs(int target, std::string_view suffix) const {
    return suffix == "a" ? target == capability
                         : target <= capability && (suffix != "f" || target / 10 == capability / 10);
  }
  /// What the system adds to each CTA.
  [[nodiscard]] constexpr int reserved_shared_bytes() const { return capability >= 80 ? 1024 : 0; }
  [[nodiscard]] constexpr int shared_bytes_per_processor() const {
    return most_shared_bytes(capability) + reserved_shared_bytes();
  }

  /// How many CTAs one SM holds. `registers` are a thread's, and `shared_bytes` a CTA's.
  [[nodiscard]] constexpr int occupancy(int threads, int registers, int shared_bytes) const {
    const int unit = capability >= 80 ? 128 : 256;
    const int shared = (shared_bytes + reserved_shared_bytes() + unit - 1) / unit * unit;
    const int room = std::min(threads_per_processor, threads_with_registers(registers));
    return std::min(
        {ctas_per_processor, room / ((threads + 31) / 32 * 32), shared_bytes_per_processor() / std::max(shared, 1)});
  }
};

inline constexpr std::array<DeviceProfile, 8> kDeviceProfiles{{
    {75, "T4", "Tesla T4", 40, 1024, 16, 4096, 0, 16, 256, 3, 1590, 5001, 32},
    {80, "A100", "NVIDIA A100-SXM4-80GB", 108, 2048, 32, 40960, 25600, 80, 5120, 3, 1410, 1593, 2},
    {86, "A10", "NVIDIA A10", 72, 1536, 16, 6144, 4224, 24, 384, 2, 1695, 6251, 64},
    {89, "L40S", "NVIDIA L40S", 142, 1536, 24, 98304, 67584, 48, 384, 2, 2520, 9001, 64},
    {90, "H100", "NVIDIA H100 80GB HBM3", 132, 2048, 32, 51200, 32000, 80, 5120, 3, 1980, 2619, 2},
    {100, "B200", "NVIDIA B200", 148, 2048, 32, 129536, 80960, 180, 7680, 4, 1965, 3996, 2},
    {120, "RTX 5090", "NVIDIA GeForce RTX 5090", 170, 1536, 24, 98304, 61440, 32, 512, 2, 2407, 14001, 64},
    {89, "RTX 4090", "NVIDIA GeForce RTX 4090", 128, 1536, 24, 73728, 50688, 24, 384, 2, 2520, 10501, 64},
}};

/// The one with that name, or with no name the first with that capability. Null if there is none.
[[nodiscard]] constexpr const DeviceProfile* profile_of(int capability, std::string_view name = {}) {
  for (const DeviceProfile& profile : kDeviceProfiles) {
    if (name.empty() ? profile.capability == capability : profile.name == name) return &profile;
  }
  return nullptr;
}

}  // namespace kerneq
