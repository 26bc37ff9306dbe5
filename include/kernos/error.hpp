#pragma once

/// \file
/// A wrong type fails to compile. A wrong value throws one of these exceptions, whose message names
/// the argument.

#include <stdexcept>

namespace kernos {

/// The base of everything that Kernos throws. It is thrown itself for a call out of order, such as
/// one before Kokkos is initialised.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option is out of range, or contradicts another.
class OptionError : public Error {
 public:
  using Error::Error;
};

/// An array has the wrong shape, holds values that the job cannot use, or is past a limit. It is
/// also thrown for an output whose type cannot hold a class, a count or an index.
class DataError : public Error {
 public:
  using Error::Error;
};

/// The memory of the host or of a GPU cannot hold what a call needs.
class MemoryError : public DataError {
 public:
  using DataError::DataError;
};

/// A file cannot be read or written, or does not hold what its format promises.
class FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace kernos
