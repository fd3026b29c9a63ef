// Allocations, and copies of any direction.
//
// No device memory is mapped in this process. That tells it from host memory, and makes a host access to it crash.

namespace {

std::uint64_t next_address = 0;
std::uint64_t address_step = 0;
std::map<std::uint64_t, std::string> concrete_tensors;  ///< by address
std::map<std::uint64_t, std::size_t> page_locked;       ///< sizes, by address
std::set<std::uint64_t> host_allocations;        ///< the page-locked memory that CUDA made, and did not only register
std::map<std::uint64_t, std::size_t> managed;    ///< sizes, by address
std::map<std::uint64_t, std::size_t> allocated;  ///< likewise, for the memory that must fit on the device
std::uint64_t bytes_in_use = 0;
bool has_allocated = false;

struct Variable {
  std::size_t library;
  std::string symbol;
  std::size_t bytes;
  std::uint64_t address;  ///< 0 until the host first names it
};
std::map<const void*, Variable> variables;

// For a whole program.
struct Copy;
std::uint64_t upload(const Copy& copy);
void download(const Copy& copy, bool is_managed);
void* mirror_of(std::uint64_t address, std::size_t bytes);
bool is_mirrored(const void* pointer);

bool is_on_host(const void* pointer) {
  if (is_mirrored(pointer)) return false;
  const std::uint64_t page = sysconf(_SC_PAGESIZE);
  return msync(reinterpret_cast<void*>(number(pointer) / page * page), 1, MS_ASYNC) == 0;
}

bool is_among(const std::map<std::uint64_t, std::size_t>& blocks, std::uint64_t address) {
  auto block = blocks.upper_bound(address);
  return block != blocks.begin() && (--block, address - block->first <= block->second);
}
bool is_page_locked(std::uint64_t address) { return is_among(page_locked, address); }

void check_pitch(std::size_t pitch, std::size_t width, std::size_t height) {
  if (width > pitch) refuse("the rows of a copy or a memset are wider than their pitch");
  if (height > 1 && pitch >> 31 != 0) refuse("the pitch of a copy or a memset is over the device's memPitch");
}

std::uint64_t new_tensor(Verb verb, Numbers numbers, std::string text) {
  note(verb, std::move(numbers), std::move(text));
  return std::exchange(next_address, next_address + address_step);
}

/// Managed memory may be more than the device has.
cudaError_t allocate(void** pointer, Verb verb, Numbers numbers, const std::string& name, bool is_managed = false) {
  const std::uint64_t bytes = numbers[0];
  const std::string request = name + " of " + std::to_string(bytes) + " bytes is impossible";
  if (pointer == nullptr) refuse(name + " is given a null pointer");
  if (bytes >> 38 != 0) refuse(request);
  if (const DeviceProfile* profile = profile_of(capability, device_name);
      profile != nullptr && !is_managed && bytes_in_use + bytes >= profile->memory_bytes()) {
    refuse(request + ": an NVIDIA " + profile->name + " has " + std::to_string(profile->memory_gib) + " GiB, and " +
           std::to_string(bytes_in_use) + " bytes are in use");
  }
  if (bytes == 0) return *pointer = nullptr, cudaSuccess;
  *pointer = reinterpret_cast<void*>(new_tensor(verb, std::move(numbers), name));
  has_allocated = true;
  if (is_managed && is_whole_program) *pointer = mirror_of(number(*pointer), bytes);
  (is_managed ? managed : allocated)[number(*pointer)] = bytes;
  if (!is_managed) bytes_in_use += bytes;
  return cudaSuccess;
}

cudaError_t release(void* pointer, Verb verb, Numbers numbers) {
  if (pointer == nullptr) return cudaSuccess;
  return without_throwing([&] {
    if (verb == Verb::free_on_stream && managed.count(number(pointer)) != 0)
      not_modelled("cudaFreeAsync of managed memory");
    bytes_in_use -= std::exchange(allocated[number(pointer)], 0);
    return note(verb, std::move(numbers));
  });
}

cudaError_t unlock(void* pointer, bool is_allocation) {
  if ((host_allocations.erase(number(pointer)) != 0) != is_allocation || page_locked.erase(number(pointer)) == 0) {
    refuse(is_allocation ? "the pointer is not one that cudaMallocHost or cudaHostAlloc gave"
                         : "the pointer is not one that was given to cudaHostRegister");
  }
  return cudaDeviceSynchronize();
}

Variable& variable_at(const void* symbol) {
  if (variables.count(symbol) == 0) refuse("the symbol is no __device__ or __constant__ variable");
  Variable& found = variables[symbol];
  if (found.address == 0) found.address = new_tensor(Verb::variable, {found.bytes, found.library}, found.symbol);
  return found;
}

char* inside(const void* symbol, std::size_t offset) {
  return reinterpret_cast<char*>(variable_at(symbol).address + offset);
}

/// In a loop, the last loan of the same bytes lasts the longest, and so stands for all.
void lend(std::uint64_t stream, const char* from, std::size_t bytes) {
  static std::map<std::pair<std::uint64_t, const char*>, std::size_t> last;
  const std::size_t earlier = std::exchange(last[{stream, from}], loans.size());
  const bool is_again = earlier < loans.size() && loans[earlier].stream == stream && loans[earlier].from == from &&
                        loans[earlier].bytes.size() == bytes;
  loans.push_back({stream, from, is_again ? std::exchange(loans[earlier].bytes, {}) : std::string(from, bytes)});
}

bool is_captured(const Copy& copy, cudaMemcpyKind kind);

/// A copy of `height` rows of `width` bytes.
struct Copy {
  void* to;
  std::size_t to_pitch;
  const void* from;
  std::size_t from_pitch;
  std::size_t width;
  std::size_t height;
  cudaStream_t stream;
  bool asynchronous;

  const char* source_row(std::size_t row) const { return static_cast<const char*>(from) + row * from_pitch; }
  char* target_row(std::size_t row) const { return static_cast<char*>(to) + row * to_pitch; }

  void note_as(Verb verb, std::uint64_t target, std::size_t target_pitch, std::uint64_t source,
               std::size_t source_pitch) const {
    note(verb, {stream_number(stream), width, height, target, target_pitch, source, source_pitch});
  }

  // Which copies wait, and for what, is in the runtime's manual under "API synchronization behavior".
  void to_device() const {
    const bool locked = is_page_locked(number(from));
    if (!asynchronous) cudaStreamSynchronize(stream);
    std::string bytes;
    for (std::size_t row = 0; row < height; ++row) {
      if (!is_whole_program) bytes.append(source_row(row), width);
      if (locked) lend(stream_number(stream), source_row(row), width);
    }
    const std::uint64_t data = is_whole_program ? upload(*this) : new_tensor(Verb::host_data, {}, bytes);
    note_as(Verb::copy, number(to), to_pitch, data, width);
    if (!asynchronous && locked) cudaStreamSynchronize(stream);
  }

  /// The host gets what a concrete tensor started with, and the executor confirms that it still holds that.
  void to_host() const {
    if (is_whole_program) return download(*this, false);
    if (asynchronous && is_page_locked(number(to))) give_up("copies device data to the host, asynchronously");
    std::string bytes;
    for (std::size_t row = 0; row < height; ++row) {
      const std::uint64_t address = number(source_row(row));
      auto tensor = concrete_tensors.upper_bound(address);
      if (tensor == concrete_tensors.begin() || (--tensor, address - tensor->first + width > tensor->second.size())) {
        give_up("copies device data to the host, which can be given only a tensor's fill or values");
      }
      bytes.append(tensor->second, address - tensor->first, width);
      std::memcpy(target_row(row), &bytes[row * width], width);
    }
    note_as(Verb::confirm, number(from), from_pitch, new_tensor(Verb::host_data, {}, bytes), width);
    cudaStreamSynchronize(stream);
  }

  void within_host() const {
    if (asynchronous && is_page_locked(number(from))) not_modelled("an asynchronous copy within the host");
    if (!asynchronous) cudaStreamSynchronize(stream);
    for (std::size_t row = 0; row < height; ++row) std::memmove(target_row(row), source_row(row), width);
  }

  cudaError_t run(cudaMemcpyKind kind) const {
    if (width == 0 || height == 0 || is_captured(*this, kind)) return cudaSuccess;
    check_pitch(std::min(to_pitch, from_pitch), width, 1);
    check_pitch(std::max(to_pitch, from_pitch), width, height);
    if (unsigned(kind) > cudaMemcpyDefault) refuse("a copy's kind is none of the enumerators");
    const auto found = static_cast<cudaMemcpyKind>((is_on_host(from) ? 0 : 2) + (is_on_host(to) ? 0 : 1));
    if ((found & 2) != 0) deliver({Verb::needs_tensor, {number(from), found == cudaMemcpyDeviceToHost}});
    if ((found & 1) != 0) deliver({Verb::needs_tensor, {number(to), false}});
    // Managed memory may be at either end of a copy of any kind.
    const int either = (is_among(managed, number(from)) ? 2 : 0) + (is_among(managed, number(to)) ? 1 : 0);
    if (kind != cudaMemcpyDefault && (kind | either) != (found | either))
      refuse("a copy's direction is not that of its pointers");
    switch (found) {
      case cudaMemcpyHostToHost: within_host(); break;
      case cudaMemcpyHostToDevice: to_device(); break;
      case cudaMemcpyDeviceToHost: to_host(); break;
      default: note_as(Verb::copy, number(to), to_pitch, number(from), from_pitch);
    }
    return cudaSuccess;
  }
};

}  // namespace

extern "C" {

void __cudaRegisterVar(void**, char* host, char*, const char* symbol, int, std::size_t bytes, int, int) {
  variables[host] = {library, symbol, bytes, 0};
}
cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return *pointer = inside(symbol, 0), cudaSuccess;
}
cudaError_t cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  return *bytes = variable_at(symbol).bytes, cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return allocate(pointer, Verb::allocate, {bytes}, "cudaMalloc");
}
cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned flags) {
  if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
    refuse("the flags of cudaMallocManaged must be cudaMemAttachGlobal or cudaMemAttachHost");
  return allocate(pointer, Verb::allocate, {bytes}, "cudaMallocManaged", true);
}
cudaError_t cudaMallocPitch(void** pointer, std::size_t* pitch, std::size_t width, std::size_t height) {
  const std::size_t unit = properties().textureAlignment;
  if (width >> 31 != 0 || height >> 32 != 0) refuse("cudaMallocPitch of so wide or so many rows is impossible");
  *pitch = (width + unit - 1) / unit * unit;
  return allocate(pointer, Verb::allocate, {*pitch * height}, "cudaMallocPitch");
}
cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  return allocate(pointer, Verb::allocate_on_stream, {bytes, stream_number(stream)}, "cudaMallocAsync");
}
cudaError_t cudaFree(void* pointer) { return release(pointer, Verb::free, {number(pointer)}); }
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return release(pointer, Verb::free_on_stream, {number(pointer), stream_number(stream)});
}

cudaError_t cudaHostRegister(void* pointer, std::size_t bytes, unsigned flags) {
  if (bytes == 0 || !is_on_host(pointer) || flags > 15)
    refuse("cudaHostRegister needs some bytes of host memory, and flags that it knows");
  for (const auto& [start, size] : page_locked) {
    if (start < number(pointer) + bytes && number(pointer) < start + size) refuse("the memory is page-locked already");
  }
  return page_locked[number(pointer)] = bytes, cudaSuccess;
}
cudaError_t cudaHostUnregister(void* pointer) {
  return without_throwing([&] { return unlock(pointer, false); });
}
cudaError_t cudaHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  if (flags > 7) refuse("cudaHostAlloc is given flags that it does not know");
  if (bytes == 0) return *pointer = nullptr, cudaSuccess;
  if (posix_memalign(pointer, 256, bytes) != 0) give_up("ran out of memory");
  host_allocations.insert(number(*pointer));
  return cudaHostRegister(*pointer, bytes, 0);
}
cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) { return cudaHostAlloc(pointer, bytes, 0); }
cudaError_t cudaFreeHost(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  return without_throwing([&] { return unlock(pointer, true), std::free(pointer), cudaSuccess; });
}

cudaError_t cudaMemset2DAsync(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height,
                              cudaStream_t stream) {
  if (width == 0 || height == 0) return cudaSuccess;
  check_pitch(pitch, width, height);
  if (is_on_host(to)) not_modelled("cudaMemset on host memory");
  return note(Verb::set, {stream_number(stream), width, height, number(to), pitch, byte & 0xffU});
}
cudaError_t cudaMemset2D(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height, nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, byte, bytes, 1, stream);
}
cudaError_t cudaMemset(void* to, int byte, std::size_t bytes) { return cudaMemsetAsync(to, byte, bytes, nullptr); }

cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                         std::size_t height, cudaMemcpyKind kind) {
  return Copy{to, to_pitch, from, from_pitch, width, height, nullptr, false}.run(kind);
}
cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                              std::size_t width, std::size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return Copy{to, to_pitch, from, from_pitch, width, height, stream, true}.run(kind);
}
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}
cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpy(inside(symbol, offset), from, bytes, kind);
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(inside(symbol, offset), from, bytes, kind, stream);
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpy(to, inside(symbol, offset), bytes, kind);
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(to, inside(symbol, offset), bytes, kind, stream);
}

}  // extern "C"
