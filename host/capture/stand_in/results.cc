// What a whole program is told when it copies results to the host, since no GPU has computed any.
//
// It gets made-up bytes: all ones at first, which is NaN in every float type and so passes `fabs(a - b) > tolerance`.
// Its requests must not depend on them. To test that, each place that reads results is also tried with other bytes, in
// a *probe*: a fork whose requests are only hashed. A probe may end early, as a failed comparison does.

namespace {

constexpr std::size_t kMostProbedSites = 16;
constexpr std::size_t kMostProbedBytes = 1 << 20;
/// Zero, and a float that is large and finite in each type.
constexpr int kProbedBytes[]{0x00, 0x7b};

int made_up_byte = 0xff;
std::map<std::uint64_t, std::string> true_results;  ///< by their order
std::size_t results_read = 0;

/// In memory that is shared with the fork.
struct Probe {
  std::size_t made = 0;
  std::size_t matched = 0;
  std::size_t hashes[kMostProgramRecords];
};
std::vector<Probe*> probes;
Probe* own_probe = nullptr;  ///< in a fork

/// What a failed comparison may add or leave out, as it cleans up, is not.
bool is_compared(Verb verb) {
  constexpr Verb kOthers[]{Verb::free,       Verb::free_on_stream,     Verb::record_event,    Verb::join_stream,
                           Verb::join_event, Verb::join_device,        Verb::needs_registers, Verb::needs_tensor,
                           Verb::gave_up,    Verb::asked_about_device, Verb::download,        Verb::ended,
                           Verb::assumed};
  return std::count(std::begin(kOthers), std::end(kOthers), verb) == 0;
}

/// Returns false if this process is a probe, whose records go no further.
bool agrees_with_probes(const Record& record) {
  static bool is_of_download = false;
  if (std::exchange(is_of_download, record.verb == Verb::download) || !is_compared(record.verb)) return !own_probe;
  const std::size_t hash = std::hash<std::string>()(serialized({record.verb, record.numbers, record.text}));
  if (own_probe != nullptr) {
    if (own_probe->made < kMostProgramRecords) own_probe->hashes[own_probe->made++] = hash;
    return false;
  }
  for (Probe* probe : probes) {
    if (probe->matched < probe->made && probe->hashes[probe->matched++] != hash)
      give_up("makes a request here that depends on results which it has read from the GPU");
  }
  return true;
}

bool has_a_probe_gone_further() {
  return std::any_of(probes.begin(), probes.end(), [](const Probe* probe) { return probe->matched < probe->made; });
}

/// Returns in the probe too.
void start_probe(int byte) {
  void* memory = mmap(nullptr, sizeof(Probe), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const auto seconds = static_cast<unsigned>(5 + std::clock() / CLOCKS_PER_SEC);
  const pid_t child = memory != MAP_FAILED ? fork() : -1;
  if (child < 0) give_up("could not be forked");
  if (child > 0) {
    waitpid(child, nullptr, 0);
    return probes.push_back(static_cast<Probe*>(memory));
  }
  own_probe = static_cast<Probe*>(memory);
  made_up_byte = byte;
  true_results.clear();
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(open("/dev/null", O_WRONLY), output);
  alarm(seconds);
}

void make_up(const Copy& copy, std::size_t most_bytes) {
  for (std::size_t row = 0; row < copy.height && row * copy.width < most_bytes; ++row)
    std::memset(copy.target_row(row), made_up_byte, std::min(copy.width, most_bytes));
}

void download(const Copy& copy, bool is_managed) {
  const std::uint64_t result = new_tensor(Verb::download, {copy.width * copy.height, is_managed}, {});
  copy.note_as(Verb::copy, result, copy.width, number(copy.from), copy.from_pitch);
  if (!copy.asynchronous || !is_page_locked(number(copy.to))) cudaStreamSynchronize(copy.stream);

  const std::string& known = true_results[results_read++];
  if (known.size() == copy.width * copy.height) {
    for (std::size_t row = 0; row < copy.height; ++row) known.copy(copy.target_row(row), copy.width, row * copy.width);
  } else {
    make_up(copy, SIZE_MAX);
  }

  static std::set<Numbers> sites;
  if (own_probe != nullptr || sites.size() == kMostProbedSites || !sites.insert(frames()).second) return;
  for (const int byte : kProbedBytes) {
    start_probe(byte);
    if (own_probe != nullptr) return make_up(copy, kMostProbedBytes);
  }
}

}  // namespace
