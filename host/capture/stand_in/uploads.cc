// What a whole program gives the GPU: data that it copies there, and managed memory.
//
// Managed memory is a *mirror* on the host. It is uploaded before any work if the host has written it, and is then
// protected, so that the host's next touch faults and is a download, if the device has ever been given its address.

namespace {

struct Mirror {
  enum class State { fresh, written, clean, stale };
  char* start;
  std::size_t bytes;
  std::uint64_t address;  ///< on the device
  State state = State::fresh;
  bool is_given = false;

  [[nodiscard]] bool has(std::uint64_t host) const { return host - number(start) <= bytes; }
  void become(State next) {
    state = next;
    mprotect(start, bytes, next == State::stale ? PROT_NONE : PROT_READ | (next == State::clean ? 0 : PROT_WRITE));
  }
  [[nodiscard]] bool was_touched() const {
    std::vector<unsigned char> pages(bytes / sysconf(_SC_PAGESIZE) + 1);
    mincore(start, bytes, pages.data());
    return std::any_of(pages.begin(), pages.end(), [](unsigned char page) { return (page & 1) != 0; });
  }
};
std::vector<Mirror> mirrors;
/// For each stream, its count before the last work that may use a mirror.
StreamClock before_last_use;

bool is_device_busy() {
  StreamClock done = order.host();
  return std::any_of(before_last_use.begin(), before_last_use.end(), [&](const auto& use) {
    return *work_counts[use.first].upper_bound(use.second) > done[use.first];
  });
}

/// For a word that the device is given.
std::uint64_t on_device(std::uint64_t word) {
  for (Mirror& mirror : mirrors) {
    if (mirror.has(word)) return mirror.is_given = true, mirror.address + (word - number(mirror.start));
  }
  return word;
}

bool is_mirrored(const void* pointer) {
  return std::any_of(mirrors.begin(), mirrors.end(), [&](const Mirror& each) { return each.has(number(pointer)); });
}

void translate_pointers(std::string& bytes, std::size_t alignment) {
  for (std::uint64_t at = 0, word = 0; !mirrors.empty() && at + 8 <= bytes.size(); at += alignment) {
    std::memcpy(&word, &bytes[at], 8);
    word = on_device(word);
    std::memcpy(&bytes[at], &word, 8);
  }
}

std::uint64_t upload(const Copy& copy) {
  const std::size_t bytes = copy.width * copy.height;
  const std::size_t shown = bytes <= kMostUploadedBytes ? bytes : kSampledBytes;
  std::string text;
  std::uint64_t digest = 0;
  bool is_zero = true;
  for (std::size_t row = 0; row < copy.height; ++row) {
    const std::string_view own(copy.source_row(row), copy.width);
    digest = digest * 0x9e3779b97f4a7c15U + std::hash<std::string_view>()(own);
    is_zero = is_zero && own[0] == 0 && own.substr(1) == own.substr(0, own.size() - 1);
    text += own.substr(0, shown - text.size());
  }
  // The host's address of a mirror may have been another's.
  if (!mirrors.empty()) {
    const std::size_t before = std::hash<std::string>()(text);
    translate_pointers(text, 8);
    digest += std::hash<std::string>()(text) - before;
  }
  static std::set<std::pair<std::size_t, std::uint64_t>> sent;
  if (!sent.emplace(bytes, digest).second) text.clear();
  return new_tensor(Verb::upload, {bytes, digest, is_zero}, std::move(text));
}

void* mirror_of(std::uint64_t address, std::size_t bytes) {
  // The byte past the end belongs to no other mapping.
  void* start = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) give_up("ran out of memory");
  mirrors.push_back({static_cast<char*>(start), bytes, address});
  return start;
}

/// Gives a record the device's addresses, and the device what the host has written.
void settle_mirrors(Record& record) {
  static bool is_settling = false;
  if (mirrors.empty() || is_settling || (!is_device_work(record.verb) && record.verb != Verb::free)) return;
  const Record given = record;
  for (std::uint64_t& word : record.numbers) word = on_device(word);
  translate_pointers(record.text, 1);
  if (record.verb == Verb::free) {
    const auto is_freed = [&](const Mirror& mirror) { return mirror.address == record.numbers[0]; };
    return void(mirrors.erase(std::remove_if(mirrors.begin(), mirrors.end(), is_freed), mirrors.end()));
  }
  if (record.verb != Verb::launch && record.numbers == given.numbers && record.text == given.text) return;
  is_settling = true;
  // In the legacy stream, an upload would order the work of others.
  static cudaStream_t aside = nullptr;
  if (aside == nullptr && is_device_busy()) cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking);
  const cudaStream_t stream = is_device_busy() ? aside : nullptr;
  for (Mirror& mirror : mirrors) {
    if (mirror.state == Mirror::State::written || (mirror.state == Mirror::State::fresh && mirror.was_touched())) {
      const Copy copy{nullptr, mirror.bytes, mirror.start, mirror.bytes, mirror.bytes, 1, stream, false};
      copy.note_as(Verb::copy, mirror.address, mirror.bytes, upload(copy), mirror.bytes);
      cudaStreamSynchronize(stream);
      mirror.become(Mirror::State::clean);
    }
  }
  for (Mirror& mirror : mirrors) {
    if (mirror.is_given && mirror.state != Mirror::State::stale) mirror.become(Mirror::State::stale);
  }
  is_settling = false;
  const std::set<std::uint64_t>& counts = work_counts[record.numbers[0]];
  before_last_use[record.numbers[0]] = counts.empty() ? 0 : *counts.rbegin();
}

/// For the handler of a fault. Returns false if it is not in a mirror.
bool touch_mirror(std::uint64_t host) {
  const auto mirror = std::find_if(mirrors.begin(), mirrors.end(), [&](const Mirror& each) { return each.has(host); });
  if (mirror == mirrors.end() || mirror->state < Mirror::State::clean) return false;
  const bool is_stale = mirror->state == Mirror::State::stale;
  if (is_stale && is_device_busy()) give_up("touches managed memory before it has waited for the GPU");
  mirror->become(Mirror::State::written);
  if (!is_stale) return true;
  const std::size_t bytes = mirror->bytes;
  download({mirror->start, bytes, reinterpret_cast<void*>(mirror->address), bytes, bytes, 1, nullptr, false}, true);
  mirror->become(Mirror::State::clean);
  return true;
}

}  // namespace

extern "C" void __cudaRegisterManagedVar(void**, void** host, char*, const char* symbol, int, std::size_t bytes, int,
                                         int) {
  if (!is_whole_program) not_modelled("a __managed__ variable");
  *host = mirror_of(new_tensor(Verb::variable, {bytes, library}, symbol), bytes);
  managed[number(*host)] = bytes;
  mirrors.back().is_given = true;
  mirrors.back().become(Mirror::State::stale);
}
