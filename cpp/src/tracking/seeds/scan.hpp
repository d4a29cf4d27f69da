// Seeding by the scan: trial helices rotate the rings, and tracks are the bins that they all fill.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "tracking/seeds/rings.hpp"
#include "tracking/team.hpp"

namespace unhelix {

/// A bin that enough of a cell's voters fill, as it lies on the three layers that give its seed.
struct Peak {
  struct Window {
    std::uint16_t low_row, end_row;
    std::uint16_t azimuth, width;  ///< The hits that fill the bin lie in this range. See `Rings`.
  };

  std::array<Window, 3> windows;  ///< Inside out.
  std::array<std::uint8_t, 3> layers;
};

/// The peaks of a zone. A track that fills a bin on every layer also nearly fills those around it,
/// so the peaks that lack one of their first three voters wait until such tracks have their hits.
struct ZonePeaks {
  std::vector<Peak> first, waiting;
};

/// Replace `peaks` by those of a zone's trials.
template <Isa isa>
void find_peaks(SidedBand band, const Zone& zone, std::span<const Rings> rings, ZonePeaks& peaks,
                Worker& worker);

/// Make seeds of the peaks' free hits, and follow them. `slid_search` scores the seeds that end on
/// a point that has slid.
template <Isa isa>
void follow_peaks(const Search& search, const Search& slid_search, const Zone& zone,
                  std::span<const Rings> rings, std::span<const Peak> peaks, Worker& worker);

/// Scans one event at a time, and keeps its memory for the next.
class Scan {
 public:
  Scan(ScanPlans& plans, Team& team, std::vector<Worker>& workers)
      : plans_(plans), team_(team), workers_(workers) {}

  /// Give the workers the candidates of one iteration. `search` gives that iteration with what is
  /// known of the event by now, and `resolve` lets the sure candidates take their hits.
  void run(const LayerSet& present, const std::function<Search(bool slid)>& search,
           const std::function<void()>& resolve);

  std::uint64_t scanned = 0;  ///< The bins of all trials so far.

 private:
  void scan(const Search& search, const Search& slid_search, SidedBand band,
            const std::function<void()>& resolve);

  ScanPlans& plans_;
  Team& team_;
  std::vector<Worker>& workers_;
  std::vector<Rings> rings_;      ///< One for each layer.
  std::vector<ZonePeaks> peaks_;  ///< One for each zone.
};

}  // namespace unhelix
