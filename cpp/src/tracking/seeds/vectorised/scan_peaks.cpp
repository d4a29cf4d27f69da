// The scan itself: for each trial the voters' rings are rotated, and their common bins are peaks.
#include "tracking/seeds/scan.hpp"
#include "tracking/seeds/vectorised/band.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

constexpr int kVectorBytes = sizeof(Ints);
constexpr int kShiftsPerVoter = kMaxTrials + kBlock;

Ints load_bytes(const std::uint8_t* from) {
  Ints v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
void store_bytes(std::uint8_t* to, Ints v) { std::memcpy(to, &v, sizeof v); }

/// Rotate each byte by `kBits` toward its lowest bit.
template <int kBits>
Ints rotate_bytes(Ints v) {
  constexpr std::uint32_t kLow = 0x01010101u * (0xff >> kBits);
  return Ints((Unsigneds(v) >> kBits & kLow) | (Unsigneds(v) << (8 - kBits) & ~kLow));
}

/// Four bytes of a trial's result, in which some bits are set.
struct Word {
  std::int32_t trial, byte;
  std::uint32_t bits;
};

/// What the innermost loop reads. The optional voters come first.
struct Ballot {
  std::array<const std::uint8_t*, kMaxVoters> rings;
  std::array<const std::int32_t*, kMaxVoters> shifts;  ///< For each trial, in bins.
  int trials, width;
};

[[gnu::noinline]] void note_words(Ints peaks, int trial, int byte, std::vector<Word>& words) {
  for_each_bit(bits(peaks != 0), [&](int lane) {
    words.push_back({trial, byte + 4 * lane, std::uint32_t(peaks[lane])});
  });
}

/// Note the bins that every voter fills, but for one of the first `kOptional`.
template <int kVoters, int kOptional>
void count_votes(const Ballot& ballot, std::vector<Word>& words) {
  for (int trial = 0, width = ballot.width; trial < ballot.trials; ++trial) {
    const std::uint8_t* rings[kVoters];
#pragma GCC unroll 8
    for (int v = 0; v < kVoters; ++v) rings[v] = ballot.rings[v] + ballot.shifts[v][trial];
    for (int byte = 0; byte < width; byte += kVectorBytes) {
      Ints all = splat(-1), enough = all;
#pragma GCC unroll 8
      for (int v = 0; v < kVoters; ++v) {
        const Ints filled = load_bytes(rings[v] + byte);
        enough = v < kOptional ? (enough & filled) | all : enough & filled;
        all &= filled;
      }
      if (bits(enough == 0) != kAllLanes) [[unlikely]]
        note_words(enough, trial, byte, words);
    }
  }
}

template <std::size_t... kCase>
constexpr auto vote_counters(std::index_sequence<kCase...>) {
  constexpr int kChoices = kMaxVoters + 1;
  return std::array{
      &count_votes<3 + kCase / kChoices, std::min(kCase % kChoices, 3 + kCase / kChoices)>...};
}

void count_votes(int voters, int optional, const Ballot& ballot, std::vector<Word>& words) {
  static constexpr auto kCounters =
      vote_counters(std::make_index_sequence<(kMaxVoters - 2) * (kMaxVoters + 1)>());
  kCounters[(voters - 3) * (kMaxVoters + 1) + optional](ballot, words);
}

struct Scratch {
  std::vector<Rings::Block> rings;  ///< For each voter, with half a turn more at either end.
  std::vector<Word> words;
  int bends = 0, leans = 0;                            ///< The grid that the next two are for.
  float bend[kShiftsPerVoter], lean[kShiftsPerVoter];  ///< Of each trial, from the band's centre.
  std::int32_t shifts[kMaxVoters][kShiftsPerVoter];
};

class CellScanner {
 public:
  CellScanner(SidedBand sided, std::span<const Rings> rings, Scratch& scratch, ZonePeaks& peaks)
      : sided_(sided),
        band_(sided.band),
        rings_(rings),
        s_(scratch),
        peaks_(peaks),
        width_(band_.bins / 8) {
    s_.rings.resize(std::max(s_.rings.size(), kMaxVoters * kLaps * width_ / sizeof(Rings::Block)));
    s_.bends = 0;
  }

  void scan(const Cell& cell) {
    const auto voters = band_.voters_of(cell);
    for (int v = 0, misses = 0; v < cell.voters; ++v) {
      if (!join_rows(voters[v], ring(v)) && (!voters[v].optional || ++misses > 1)) return;
    }
    lay_grid(cell);
    Ballot ballot{{}, {}, cell.bends * cell.leans, width_};
    int optional = 0, firm = cell.voters;
    // Only the differences between the voters' turns matter.
    const Voter& middle = voters[cell.voters / 2];
    for (int v = 0; v < cell.voters; ++v) {
      const auto [least, most] = find_shifts(voters[v], middle, ballot.trials, s_.shifts[v]);
      extend(ring(v), least, most);
      const int place = voters[v].optional ? optional++ : --firm;
      ballot.rings[place] = ring(v), ballot.shifts[place] = s_.shifts[v];
    }
    s_.words.clear();
    count_votes(cell.voters, optional, ballot, s_.words);
    if (!s_.words.empty()) note_peaks(voters);
  }

 private:
  /// A ring is this many widths long with what continues it, of which half a turn is four.
  static constexpr int kLaps = 9;

  std::uint8_t* ring(int voter) const {
    return reinterpret_cast<std::uint8_t*>(s_.rings.data()) + (voter * kLaps + kLaps / 2) * width_;
  }

  /// Make one ring of a voter's rows, and return whether it has any hit.
  bool join_rows(const Voter& voter, std::uint8_t* to) const {
    const auto* rows = reinterpret_cast<const std::uint8_t*>(rings_[voter.layer].blocks.data());
    const int width = width_;
    const std::uint8_t *begin = rows + voter.low_row * width, *end = rows + voter.end_row * width;
    constexpr int kVectors = sizeof(Rings::Block) / kVectorBytes;
    Ints any{};
    for (int byte = 0; byte < width; byte += sizeof(Rings::Block)) {
      Ints joined[kVectors] = {};
      for (const std::uint8_t* row = begin + byte; row < end; row += width) {
#pragma GCC unroll 4
        for (int i = 0; i < kVectors; ++i) joined[i] |= load_bytes(row + i * kVectorBytes);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i)
        store_bytes(to + byte + i * kVectorBytes, joined[i]), any |= joined[i];
    }
    return bits(any != 0);
  }

  /// Continue a ring, so that it can be read from any byte between `least` and `most`.
  void extend(std::uint8_t* ring, int least, int most) const {
    const int width = width_;
    for (int byte = 0; byte < most; byte += kVectorBytes) {
      store_bytes(ring + width + byte, rotate_bytes<1>(load_bytes(ring + byte)));
    }
    for (int byte = -kVectorBytes; byte + kVectorBytes > least; byte -= kVectorBytes) {
      store_bytes(ring + byte, rotate_bytes<7>(load_bytes(ring + width + byte)));
    }
  }

  void lay_grid(const Cell& cell) {
    if (cell.bends == s_.bends && cell.leans == s_.leans) return;
    s_.bends = cell.bends, s_.leans = cell.leans;
    const float bend_step = band_.bend_reach / cell.bends,
                lean_step = band_.lean_reach / cell.leans;
    int trial = 0;
    for (int lean = 1 - cell.leans; lean < cell.leans; lean += 2) {
      for (int bend = 1 - cell.bends; bend < cell.bends; bend += 2, ++trial) {
        s_.bend[trial] = float(bend) * bend_step, s_.lean[trial] = float(lean) * lean_step;
      }
    }
    store(s_.bend + trial, Floats{}), store(s_.lean + trial, Floats{});
  }

  /// How many bins further than the central helix each trial turns on its way to a voter: the
  /// series of the arcsine about the central helix. Returns the least and the most.
  std::pair<int, int> find_shifts(const Voter& voter, const Voter& middle, int trials,
                                  std::int32_t* shifts) const {
    const float sine =
        std::clamp(sided_.bend() * voter.per_bend + sided_.lean() * voter.per_lean, -0.95f, 0.95f);
    const float secant2 = 1 / (1 - sine * sine), bins_per_rad = float(band_.bins) / (2 * kPi);
    const float linear = std::sqrt(secant2) * bins_per_rad, quadratic = linear * secant2 * sine / 2,
                cubic = linear * secant2 * secant2 * (1 + 2 * sine * sine) / 6;
    const auto turn = [&](auto bend, auto lean) {
      const auto more = bend * voter.per_bend + lean * voter.per_lean;
      return more * (linear + more * (quadratic + more * cubic)) -
             (bend * (bins_per_rad * middle.per_bend) + lean * (bins_per_rad * middle.per_lean));
    };
    const int half = band_.bins / 2;
    Floats farthest{};
    for (int i = 0; i < trials; i += kLanes) {
      const Floats bins =
          clamp(turn(load(s_.bend + i), load(s_.lean + i)), float(-half), float(half));
      farthest = max(farthest, abs(bins));
      store(shifts + i, to_ints(bins + (float(half) + 0.5f)) - half);
    }
    const int most = std::min(int(-least_lane(-farthest)) + 1, half);
    return {-most, most};
  }

  void note_peaks(std::span<const Voter> voters) {
    // A peak that lacks one of the first three voters takes the fourth instead.
    std::array<std::array<int, 3>, 4> choices{{{1, 2, 3}, {0, 2, 3}, {0, 1, 3}, {0, 1, 2}}};
    const int seeding = std::min<int>(int(voters.size()), 4);
    for (auto& choice : std::span(choices).last(seeding == 4 ? 4 : 1)) {
      std::ranges::sort(choice, std::greater{}, [&](int v) { return voters[v].per_lean; });
    }
    const float per_bin = float(Rings::kTurn) / float(band_.bins);
    std::array<float, 4> reach;
    for (int v = 0; v < seeding; ++v) {
      const Rows& rows = band_.rows[voters[v].layer];
      reach[v] = 1 + Rings::kTurn *
                         rows.reach[16 * (voters[v].low_row + voters[v].end_row - 1) / rows.count];
    }
    for (const Word& word : s_.words) {
      for_each_bit(word.bits, [&](int place) {
        const int byte = word.byte + place / 8, bit = place % 8;
        int lacking = 3;
        for (int v = 0; v < 3; ++v) {
          lacking = ring(v)[byte + s_.shifts[v][word.trial]] >> bit & 1 ? lacking : v;
        }
        Peak& peak = (lacking == 3 ? peaks_.first : peaks_.waiting).emplace_back();
        for (int i = 0; i < 3; ++i) {
          const int v = choices[lacking][i];
          const int bin = byte + bit * width_ + s_.shifts[v][word.trial] + band_.bins;
          peak.layers[i] = voters[v].layer;
          peak.windows[i] = {voters[v].low_row, voters[v].end_row,
                             std::uint16_t(int(float(bin) * per_bin - reach[v])),
                             std::uint16_t(per_bin + 2 * reach[v])};
        }
      });
    }
  }

  const SidedBand sided_;
  const ScanBand& band_;
  const std::span<const Rings> rings_;
  Scratch& s_;
  ZonePeaks& peaks_;
  const int width_;  ///< The bytes of a ring.
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void find_peaks<UNHELIX_ISA::kIsa>(SidedBand band, const Zone& zone, std::span<const Rings> rings,
                                   ZonePeaks& peaks, Worker& worker) {
  using namespace UNHELIX_ISA;
  peaks.first.clear(), peaks.waiting.clear();
  CellScanner scanner(band, rings, worker.peak_scratch.as<Scratch>(), peaks);
  for (std::uint32_t cell = zone.begin; cell < zone.end; ++cell)
    scanner.scan(band.band.cells[cell]);
}

}  // namespace unhelix
