// From an ACTS geometry and measurements to ACTS's track container, and how good the tracks are.
#include <Acts/EventData/TrackContainer.hpp>
#include <Acts/EventData/VectorMultiTrajectory.hpp>
#include <Acts/EventData/VectorTrackContainer.hpp>
#include <cstdio>
#include <map>

#include "toy_experiment.hpp"
#include "unhelix/acts/track_finder.hpp"

namespace {

/// Print the efficiency and the pulls, and tell whether they are as they should be.
bool report(const auto& tracks, const toy::Event& event) {
  std::map<std::size_t, Acts::BoundVector> pulls;  // by muon
  for (const auto& track : tracks) {
    std::map<std::size_t, unsigned> votes;
    for (const auto& state : track.trackStatesReversed()) {
      ++votes[event.muonOf[state.getUncalibratedSourceLink().template get<std::size_t>()]];
    }
    for (const auto& [muon, hits] : votes) {
      if (hits < 0.75 * track.nTrackStates()) continue;
      const Acts::BoundVector error = track.parameters() - event.muons[muon];
      pulls[muon] = error.cwiseQuotient(track.covariance().diagonal().cwiseSqrt());
    }
  }
  std::printf("%u tracks; %zu of %zu muons found\n", tracks.size(), pulls.size(),
              event.muons.size());
  bool good = pulls.size() >= 0.99 * event.muons.size();
  for (int i = 0; const char* name : {"d0", "z0", "phi", "theta", "q/p", "t"}) {
    std::vector<double> sizes;
    for (const auto& [muon, pull] : pulls) sizes.push_back(std::abs(pull[i]));
    std::ranges::sort(sizes);
    const double width = sizes.at(sizes.size() * 683 / 1000);
    std::printf("pull of %s: %.2f\n", name, width);
    good = good && width > 0.8 && width < 1.2;
    ++i;
  }
  return good;
}

}  // namespace

int main() {
  const auto geometry = toy::geometry();
  const auto field = toy::field();
  const toy::Event event = toy::simulate(*geometry, 1000, 1);

  const auto context = Acts::GeometryContext::dangerouslyDefaultConstruct();
  unhelix::Seeder::Config config{};
  config.min_pt = 0.9;
  const unhelix::acts::TrackFinder finder(*geometry, *field, context, {}, config);

  Acts::TrackContainer tracks{Acts::VectorTrackContainer{}, Acts::VectorMultiTrajectory{}};
  const auto sourceLink = [](std::size_t index) { return index; };
  finder.findTracks(context, event.measurements, sourceLink, tracks,
                    Acts::ParticleHypothesis::muon());

  return report(tracks, event) ? 0 : 1;
}
