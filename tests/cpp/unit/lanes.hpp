// Between the oracle's numbers and the kernels' vectors, all of whose lanes are then alike.
#pragma once

#include "toy.hpp"
#include "tracking/following/vectorised/kalman.hpp"

namespace unhelix::UNHELIX_ISA {

inline Floats all(double value) { return splat(float(value)); }
inline Position position_of(const oracle::Vec& p) { return {all(p.x), all(p.y), all(p.z)}; }

inline Helix helix_of(const oracle::Track& t) {
  return {all(t.at.x),          all(t.at.y), all(t.at.z), all(std::cos(t.phi)),
          all(std::sin(t.phi)), all(t.k),    all(t.t)};
}
inline oracle::Track track_of(const Helix& h) {
  return {{h.x[0], h.y[0], h.z[0]},
          std::atan2(double(h.sin_phi[0]), double(h.cos_phi[0])),
          h.k[0],
          h.t[0]};
}

/// The entries of a `Covariance`, in the order of a `Deviation`.
inline constexpr Floats Covariance::* kEntries[5][5] = {
    {&Covariance::vv, &Covariance::vp, &Covariance::vk, &Covariance::vz, &Covariance::vt},
    {&Covariance::vp, &Covariance::pp, &Covariance::pk, &Covariance::pz, &Covariance::pt},
    {&Covariance::vk, &Covariance::pk, &Covariance::kk, &Covariance::kz, &Covariance::kt},
    {&Covariance::vz, &Covariance::pz, &Covariance::kz, &Covariance::zz, &Covariance::zt},
    {&Covariance::vt, &Covariance::pt, &Covariance::kt, &Covariance::zt, &Covariance::tt}};

inline oracle::Table table_of(const Covariance& c) {
  oracle::Table table(5, oracle::Column(5));
  for (int i = 0; i < 25; ++i) table[i / 5][i % 5] = (c.*kEntries[i / 5][i % 5])[0];
  return table;
}

/// Deviations that all matter about equally after a step of 100 mm.
inline const oracle::Deviation kTypical{0.1, 1e-3, 2e-5, 0.1, 1e-3};

/// Five independent deviations, each of which has some of every parameter.
inline oracle::Table error_sources() {
  oracle::Table sources(5, oracle::Column(5));
  for (int i = 0; i < 5; ++i) {
    for (int j = 0; j < 5; ++j)
      sources[i][j] = kTypical[j] * (i == j ? 1 : 0.3 * std::sin(1 + i + 3 * j));
  }
  return sources;
}

/// The covariance that independent deviations add up to.
inline Covariance covariance_of(const oracle::Table& sources) {
  Covariance c{};
  for (const auto& source : sources) {
    for (int i = 0; i < 5; ++i) {
      for (int j = 0; j <= i; ++j) c.*kEntries[i][j] += float(source[i] * source[j]);
    }
  }
  return c;
}

/// The deviation that is so much of each source.
inline oracle::Deviation mixture(const oracle::Table& sources, const oracle::Column& amounts) {
  oracle::Deviation sum(5);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (int j = 0; j < 5; ++j) sum[j] += amounts[i] * sources[i][j];
  }
  return sum;
}

/// Straight, stiff and soft tracks of both charges, central and forward.
inline const oracle::Track kTracks[] = {{{30, 10, -20}, 0.4, 0, 0.3},
                                        {{-20, 25, 40}, 2.2, 1e-4, -1.5},
                                        {{5, -35, 10}, -1.5, -7e-4, 2.5},
                                        {{-30, -15, 0}, -2.6, 2.5e-3, 0.8}};

}  // namespace unhelix::UNHELIX_ISA
