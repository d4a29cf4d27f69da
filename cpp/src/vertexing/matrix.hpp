// The small matrices of a vertex fit.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace unhelix::vertexing {

template <std::size_t kRows, std::size_t kColumns>
struct Matrix {
  std::array<double, kRows * kColumns> values{};  ///< row by row

  double& operator()(std::size_t row, std::size_t column) {
    return values[row * kColumns + column];
  }
  double operator()(std::size_t row, std::size_t column) const {
    return values[row * kColumns + column];
  }
  double& operator[](std::size_t i) { return values[i]; }
  double operator[](std::size_t i) const { return values[i]; }

  Matrix& operator+=(const Matrix& other) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += other[i];
    return *this;
  }
  friend Matrix operator+(Matrix a, const Matrix& b) { return a += b; }
  friend Matrix operator-(Matrix a, const Matrix& b) { return a += -1 * b; }
  friend Matrix operator*(double factor, Matrix m) {
    for (double& value : m.values) value *= factor;
    return m;
  }

  template <std::size_t kOthers>
  Matrix<kRows, kOthers> operator*(const Matrix<kColumns, kOthers>& other) const {
    Matrix<kRows, kOthers> product;
    for (std::size_t i = 0; i < kRows; ++i) {
      for (std::size_t k = 0; k < kColumns; ++k) {
        for (std::size_t j = 0; j < kOthers; ++j) product(i, j) += (*this)(i, k) * other(k, j);
      }
    }
    return product;
  }

  Matrix<kColumns, kRows> transposed() const {
    Matrix<kColumns, kRows> result;
    for (std::size_t i = 0; i < kRows; ++i) {
      for (std::size_t j = 0; j < kColumns; ++j) result(j, i) = (*this)(i, j);
    }
    return result;
  }
};

template <std::size_t kSize>
using Vector = Matrix<kSize, 1>;

inline double square(double value) { return value * value; }

template <std::size_t kSize>
double dot(const Vector<kSize>& a, const Vector<kSize>& b) {
  return (a.transposed() * b)[0];
}

/// Add a matrix's values to the end of a column, row by row.
template <std::size_t kRows, std::size_t kColumns>
void append(std::vector<double>& column, const Matrix<kRows, kColumns>& matrix) {
  column.insert(column.end(), matrix.values.begin(), matrix.values.end());
}

inline double determinant(const Matrix<3, 3>& m) {
  double sum = 0;
  for (std::size_t i = 0; i < 3; ++i) {
    const std::size_t j = (i + 1) % 3, k = (i + 2) % 3;
    sum += m(0, i) * (m(1, j) * m(2, k) - m(1, k) * m(2, j));
  }
  return sum;
}

/// The inverse of a symmetric matrix, by sweeping out each row in turn. A pivot that rounding or
/// a singular matrix has left too small is raised, so that the result is finite.
template <std::size_t kSize>
Matrix<kSize, kSize> inverse(Matrix<kSize, kSize> m) {
  const Matrix<kSize, kSize> original = m;
  for (std::size_t k = 0; k < kSize; ++k) {
    const double least = 1e-13 * original(k, k) + 1e-30;
    const double per_pivot = 1 / (m(k, k) > least ? m(k, k) : least);
    m(k, k) = 1;
    for (std::size_t j = 0; j < kSize; ++j) m(k, j) *= per_pivot;
    for (std::size_t i = 0; i < kSize; ++i) {
      if (i == k) continue;
      const double factor = m(i, k);
      m(i, k) = 0;
      for (std::size_t j = 0; j < kSize; ++j) m(i, j) -= factor * m(k, j);
    }
  }
  return m;
}

}  // namespace unhelix::vertexing
