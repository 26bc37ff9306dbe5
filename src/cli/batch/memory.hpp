#pragma once

// The host memory that this process may take: what the machine, its cgroups and ulimit allow.

#include <optional>
#include <string>

namespace kernos::cli {

/// Under `ulimit -v` or `-d`, address space counts even if it is never touched. This then keeps
/// threads from reserving much of it, so it must come before the first one starts.
void economise_address_space();

/// Throws a MemoryError unless they leave a little room. HDF5 crashes if it lacks memory as it
/// starts.
void require_room_to_start();

/// Whether those limits leave room for the stacks of that many more threads.
bool has_room_for_threads(int count);

/// `neighbours` are the ranks on this host. `given` bytes for each replace the machine's and the
/// cgroups' limits.
void find_memory_limit(std::optional<double> given, int neighbours);

/// Starts OpenMP's threads, or throws a MemoryError if there is no room for their stacks.
void start_threads(int threads);

/// Makes an allocation past the limit fail. Linux would grant it, and later kill the process
/// without a word. It must follow start_threads(), since stacks count though they are hardly
/// touched.
void enforce_memory_limit();

/// Whether the ranks of a host all take that much, or only this one.
enum class Takers { each_rank, this_rank };

double memory_left(Takers takers = Takers::each_rank);

/// Throws a MemoryError, with both sizes, unless there is room for that many more bytes.
void require_memory(std::string const& what, double bytes, Takers takers = Takers::each_rank);

/// Such as "4 GB (the cgroup's limit)".
std::string describe_memory_limit();

/// The most that this process has held.
double peak_memory();

}  // namespace kernos::cli
