#include "tracking/seeds/scan.hpp"

#include <algorithm>

namespace unhelix {
namespace {

/// The sets of layers that vote together. Layers that cover different parts of the azimuth, as half
/// discs do, would outvote each other, so each common set of live layers is scanned on its own.
std::vector<LayerSet> voting_layers(const HitIndex& index, const LayerSet& all) {
  constexpr int kLeastSectors = Density::kSectors / 4;
  std::array<LayerSet, Density::kSectors> live;
  live.fill(all);
  std::array<int, Density::kSectors> filled{};  // the layers that have hits there
  for (std::size_t l = 0; l < index.layers.size(); ++l) {
    for (int sector = 0; sector < Density::kSectors; ++sector) {
      if (index.density[l].live >> sector & 1) {
        ++filled[sector];
      } else if (index.density[l].partial) {
        live[sector].reset(l);
      }
    }
  }
  std::vector<LayerSet> sets{all};
  for (const LayerSet& set : live) {
    int sectors = 0;
    for (int s = 0; s < Density::kSectors; ++s) sectors += live[s] == set && filled[s] >= 3;
    if (sectors >= kLeastSectors && std::ranges::count(sets, set) == 0) sets.push_back(set);
  }
  return sets;
}

}  // namespace

void Scan::run(const LayerSet& present, const std::function<Search(bool slid)>& search,
               const std::function<void()>& resolve) {
  const std::vector<LayerSet> sets = voting_layers(search(false).index, present);
  for (const ScanStep& step : scan_steps(search(false))) {
    const Search now = search(false), slid = search(true);
    for (const LayerSet& layers : sets) {
      const auto plan = plans_.get(now, {now, step, layers});
      for (const ScanBand& band : *plan) {
        scan(now, slid, {band, 1}, resolve);
        if (band.mirrored) scan(now, slid, {band, -1}, resolve);
      }
    }
  }
}

void Scan::scan(const Search& search, const Search& slid_search, SidedBand sided,
                const std::function<void()>& resolve) {
  const ScanBand& band = sided.band;
  const auto in_parallel = [&](std::size_t tasks, auto&& work) {
    team_.run(tasks, [&](std::size_t i, int member) {
      dispatch(search.config.isa, [&](auto isa) { work(isa, i, workers_[member]); });
    });
  };
  rings_.resize(band.rows.size());
  if (peaks_.size() < band.zones.size()) peaks_.resize(band.zones.size());
  in_parallel(rings_.size(), [&](auto isa, std::size_t layer, Worker& worker) {
    if (band.rows[layer].count > 0)
      unravel_layer<isa()>(search, sided, int(layer), rings_[layer], worker);
  });
  in_parallel(band.zones.size(), [&](auto isa, std::size_t i, Worker& worker) {
    find_peaks<isa()>(sided, band.zones[i], rings_, peaks_[i], worker);
    follow_peaks<isa()>(search, slid_search, band.zones[i], rings_, peaks_[i].first, worker);
  });
  resolve();
  in_parallel(band.zones.size(), [&](auto isa, std::size_t i, Worker& worker) {
    follow_peaks<isa()>(search, slid_search, band.zones[i], rings_, peaks_[i].waiting, worker);
  });
  resolve();
  for (const Cell& cell : band.cells) scanned += std::uint64_t(cell.bends * cell.leans) * band.bins;
}

}  // namespace unhelix
