#include "support/system.hpp"

#ifdef SLUICE_POSIX

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef SLUICE_FREEBSD
#include <pthread_np.h>
#include <sys/cpuset.h>
using cpu_set_t = cpuset_t;
#endif

extern char** environ; // NOLINT(readability-redundant-declaration): only Linux's headers have it

namespace test {

void set_time_limit(unsigned seconds, void (*expired)()) {
    static void (*on_alarm)() = nullptr;
    on_alarm = expired;
    std::signal(SIGALRM, [](int) { on_alarm(); });
    alarm(seconds);
}

std::string own_name() {
    std::array<char, 64> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    return name.data();
}

#ifdef SLUICE_MACOS
void name_this_thread(const std::string& name) {
    pthread_setname_np(name.c_str());
}

std::size_t own_stack_size() {
    return pthread_get_stacksize_np(pthread_self());
}

std::vector<int> own_cpus() {
    return {};
}
#else
void name_this_thread(const std::string& name) {
    pthread_setname_np(pthread_self(), name.c_str());
}

std::size_t own_stack_size() {
    pthread_attr_t attributes;
#ifdef SLUICE_FREEBSD
    pthread_attr_init(&attributes);
    pthread_attr_get_np(pthread_self(), &attributes);
#else
    pthread_getattr_np(pthread_self(), &attributes);
#endif
    std::size_t size = 0;
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return size;
}

std::vector<int> own_cpus() {
    cpu_set_t set{};
    pthread_getaffinity_np(pthread_self(), sizeof set, &set);
    std::vector<int> cpus;
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set))
            cpus.push_back(static_cast<int>(cpu));
    }
    return cpus;
}
#endif

std::vector<std::string> thread_names() {
    std::vector<std::string> names;
    for (std::error_code none; const auto& thread : std::filesystem::directory_iterator("/proc/self/task", none))
        std::ifstream(thread.path() / "comm") >> names.emplace_back();
    return names;
}

std::size_t descriptor_count() {
    std::error_code none;
    return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd", none), {}));
}

std::string process_id() {
    return std::to_string(getpid());
}

int run_program(std::vector<std::string> arguments) {
    std::vector<char*> words(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i)
        words[i] = arguments[i].data();
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ) != 0 || waitpid(child, &status, 0) < 0)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

} // namespace test

#endif
