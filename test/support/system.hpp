#pragma once

// What the tests ask of the system. They do not ask through the library, whose answers are what they check.

#include "platform/system.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace test {

// Calls `expired`, which must end the process, unless this is called again in time.
void set_time_limit(unsigned seconds, void (*expired)());

std::string own_name();
void name_this_thread(const std::string& name);
std::size_t own_stack_size();

// The CPUs that the calling thread may run on. It is empty on macOS, which has no affinity.
std::vector<int> own_cpus();

// Only Linux and Windows are asked for these two. Elsewhere a process seems to have no threads and no descriptors.
std::vector<std::string> thread_names();
std::size_t descriptor_count();

// The bytes that are allocated. With glibc or a sanitizer, that includes malloc's; elsewhere only operator new's.
std::size_t allocated_bytes();

std::string process_id();
// Returns the program's exit status, or -1 if it has none.
int run_program(std::vector<std::string> arguments);

} // namespace test
