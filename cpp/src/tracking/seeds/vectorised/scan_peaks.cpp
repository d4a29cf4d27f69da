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

/// Compilers would rather load a vector again for each use, which is slow if it is not aligned.
Ints in_register(Ints v) {
#if defined(__AVX2__)
  asm("" : "+v"(v));
#endif
  return v;
}

/// Rotate each byte by `kBits` toward its lowest bit.
template <int kBits>
Ints rotate_bytes(Ints v) {
  constexpr std::uint32_t kLow = 0x01010101u * (0xff >> kBits);
  return Ints((Unsigneds(v) >> kBits & kLow) | (Unsigneds(v) << (8 - kBits) & ~kLow));
}

/// The vectors of a cell's results in which some bits are set.
struct Results {
  std::vector<Rings::Block> bits;
  std::vector<std::int32_t> places;  ///< The trial times `kMaxWidth`, plus the first byte.
  int count = 0;

  static constexpr int kMaxWidth = 1 << 16;

  std::uint8_t* bytes() { return reinterpret_cast<std::uint8_t*>(bits.data()); }
  void make_room(int more) {
    if (std::ssize(places) > count + more) return;
    places.resize(2 * (count + more)),
        bits.resize(places.size() * kVectorBytes / sizeof(Rings::Block) + 1);
  }
};

/// What the innermost loop reads. The optional voters come first.
struct Ballot {
  std::array<const std::uint8_t*, kMaxVoters> rings;
  std::array<const std::int32_t*, kMaxVoters> shifts;  ///< For each trial, in bins.
  int trials, width;
};

/// Note the bins that every voter fills, but for one of the first `kOptional`.
template <int kVoters, int kOptional>
void count_votes(const Ballot& ballot, Results& results) {
  const int trials = ballot.trials, width = ballot.width;
  results.count = 0;
  // Each call of `make_room` is for many trials, so that the loops within make none.
  for (int first = 0; first < trials; first += kBlock) {
    results.make_room(kBlock * width / kVectorBytes);
    std::uint8_t* found = results.bytes();
    std::int32_t* places = results.places.data();
    std::size_t count = results.count;
    for (int trial = first, last = std::min(first + kBlock, trials); trial < last; ++trial) {
      const std::uint8_t* rings[kVoters];
#pragma GCC unroll 8
      for (int v = 0; v < kVoters; ++v) rings[v] = ballot.rings[v] + ballot.shifts[v][trial];
      for (int byte = 0; byte < width; byte += kVectorBytes) {
        Ints all = splat(-1), enough = all;
#pragma GCC unroll 8
        for (int v = 0; v < kVoters; ++v) {
          const Ints filled = in_register(load_bytes(rings[v] + byte));
          enough = v < kOptional ? (enough & filled) | all : enough & filled;
          all &= filled;
        }
        if (bits(enough == 0) == kAllLanes) [[likely]]
          continue;
        store_bytes(found + count * kVectorBytes, enough);
        places[count++] = trial * Results::kMaxWidth + byte;
      }
    }
    results.count = int(count);
  }
}

template <std::size_t... kCase>
constexpr auto vote_counters(std::index_sequence<kCase...>) {
  constexpr int kChoices = kMaxVoters + 1;
  return std::array{
      &count_votes<3 + kCase / kChoices, std::min(kCase % kChoices, 3 + kCase / kChoices)>...};
}

void count_votes(int voters, int optional, const Ballot& ballot, Results& results) {
  static constexpr auto kCounters =
      vote_counters(std::make_index_sequence<(kMaxVoters - 2) * (kMaxVoters + 1)>());
  kCounters[(voters - 3) * (kMaxVoters + 1) + optional](ballot, results);
}

struct Scratch {
  std::vector<Rings::Block> rings;  ///< For each voter, with half a turn more at either end.
  Results results;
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
      extend(ring(v), find_shifts(voters[v], middle, ballot.trials, s_.shifts[v]));
      const int place = voters[v].optional ? optional++ : --firm;
      ballot.rings[place] = ring(v), ballot.shifts[place] = s_.shifts[v];
    }
    count_votes(cell.voters, optional, ballot, s_.results);
    if (s_.results.count > 0) note_peaks(voters);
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

  /// Continue a ring, so that it can be read from any byte up to `most` before or after its start.
  void extend(std::uint8_t* ring, int most) const {
    const int width = width_;
    for (int byte = 0; byte < most; byte += kVectorBytes) {
      store_bytes(ring + width + byte, rotate_bytes<1>(load_bytes(ring + byte)));
    }
    for (int byte = -kVectorBytes; byte + kVectorBytes > -most; byte -= kVectorBytes) {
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
  /// series of the arcsine about the central helix. Returns a bound on their size.
  int find_shifts(const Voter& voter, const Voter& middle, int trials, std::int32_t* shifts) const {
    const float sine =
        std::clamp(sided_.bend() * voter.per_bend + sided_.lean() * voter.per_lean, -0.95f, 0.95f);
    const float secant2 = 1 / (1 - sine * sine), bins_per_rad = float(band_.bins) * (0.5f / kPi);
    const float linear = std::sqrt(secant2) * bins_per_rad,
                quadratic = linear * secant2 * sine * 0.5f,
                cubic = linear * secant2 * secant2 * (1 + 2 * sine * sine) * (1 / 6.f);
    const float per_bend = linear * voter.per_bend - bins_per_rad * middle.per_bend;
    const float per_lean = linear * voter.per_lean - bins_per_rad * middle.per_lean;
    const auto turn = [&](Floats bend, Floats lean) {
      const Floats more = bend * voter.per_bend + lean * voter.per_lean;
      return bend * per_bend + lean * per_lean + more * more * (quadratic + more * cubic);
    };
    const float widest =
        band_.bend_reach * std::abs(voter.per_bend) + band_.lean_reach * voter.per_lean;
    const float most =
        std::min(band_.bend_reach * std::abs(per_bend) + band_.lean_reach * std::abs(per_lean) +
                     widest * widest * (std::abs(quadratic) + widest * cubic),
                 float(band_.bins / 2 - 2));
    const float half = float(band_.bins / 2);
    for (int i = 0; i < trials; i += kLanes) {
      const Floats bins = clamp(turn(load(s_.bend + i), load(s_.lean + i)), -most, most);
      store(shifts + i, to_ints(bins + (half + 0.5f)) - band_.bins / 2);
    }
    return int(most + 0.5f) + 1;
  }

  void note_peaks(std::span<const Voter> voters) {
    // A peak that lacks one of the first three voters takes the fourth instead.
    std::array<std::array<int, 3>, 4> choices{{{1, 2, 3}, {0, 2, 3}, {0, 1, 3}, {0, 1, 2}}};
    const int seeding = std::min<int>(int(voters.size()), 4);
    for (auto& choice : std::span(choices).last(seeding == 4 ? 4 : 1)) {
      // A seed's hits go inside out.
      for (const int i : {0, 1, 0}) {
        const int a = choice[i], b = choice[i + 1];
        const bool in_order = voters[a].per_lean > voters[b].per_lean;
        choice[i] = in_order ? a : b, choice[i + 1] = in_order ? b : a;
      }
    }
    const int per_bin = (Rings::kTurn << 12) / band_.bins;
    std::array<Peak::Window, 4> windows;  // of the first bin
    for (int v = 0; v < seeding; ++v) {
      const Voter& voter = voters[v];
      const Rows& rows = band_.rows[voter.layer];
      const int reach =
          2 + int(Rings::kTurn * rows.reach[rows.range_of((voter.low_row + voter.end_row) / 2)]);
      windows[v] = {voter.low_row, voter.end_row, std::uint16_t(-reach),
                    std::uint16_t((per_bin >> 12) + 2 * reach + 2)};
    }
    const auto note = [&](int trial, int byte, int bit) {
      std::array<int, 4> places;
      int lacking = 3;
      for (int v = 0; v < 4; ++v) places[v] = byte + s_.shifts[v][trial];
      for (int v = 0; v < 3; ++v) lacking -= (3 - v) * (~ring(v)[places[v]] >> bit & 1);
      Peak& peak = (lacking == 3 ? peaks_.first : peaks_.waiting).emplace_back();
      for (int i = 0; i < 3; ++i) {
        const int v = choices[lacking][i];
        peak.layers[i] = voters[v].layer;
        peak.windows[i] = windows[v];
        peak.windows[i].azimuth += std::uint16_t((places[v] + bit * width_) * per_bin >> 12);
      }
    };
    for (int i = 0; i < s_.results.count; ++i) {
      const std::uint8_t* bytes = s_.results.bytes() + i * kVectorBytes;
      const int trial = s_.results.places[i] / Results::kMaxWidth,
                first = s_.results.places[i] % Results::kMaxWidth;
      for_each_bit(bits(load_bytes(bytes) != 0), [&](int lane) {
        Bits word;
        std::memcpy(&word, bytes + 4 * lane, sizeof word);
        for_each_bit(word,
                     [&](int place) { note(trial, first + 4 * lane + place / 8, place % 8); });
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
