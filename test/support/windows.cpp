#include "support/system.hpp"

#ifdef SLUICE_WINDOWS

#include "platform/windows.hpp"

#include <array>
#include <atomic>
#include <thread>

#include <tlhelp32.h>

namespace test {
namespace {

std::string name_of(HANDLE thread) {
    std::array<char, 256> name{};
    if (wchar_t* wide = nullptr; SUCCEEDED(GetThreadDescription(thread, &wide))) {
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, name.data(), static_cast<int>(name.size()), nullptr, nullptr);
        LocalFree(wide);
    }
    return name.data();
}

} // namespace

void set_time_limit(unsigned seconds, void (*expired)()) {
    static std::atomic<ULONGLONG> deadline;
    deadline = GetTickCount64() + ULONGLONG{1000} * seconds;
    [[maybe_unused]] static const bool is_watched = [expired] {
        std::thread([expired] {
            while (GetTickCount64() < deadline)
                Sleep(1000);
            expired();
        }).detach();
        return true;
    }();
}

std::string own_name() {
    return name_of(GetCurrentThread());
}

void name_this_thread(const std::string& name) {
    SetThreadDescription(GetCurrentThread(), std::wstring(name.begin(), name.end()).c_str());
}

// The pages at the bottom of the reservation guard it, and count too.
std::size_t own_stack_size() {
    ULONG_PTR bottom = 0;
    ULONG_PTR top = 0;
    GetCurrentThreadStackLimits(&bottom, &top);
    return top - bottom;
}

std::vector<int> own_cpus() {
    GROUP_AFFINITY affinity{};
    GetThreadGroupAffinity(GetCurrentThread(), &affinity);
    std::vector<int> cpus;
    for (int cpu = 64 * affinity.Group; affinity.Mask != 0; ++cpu, affinity.Mask >>= 1) {
        if (affinity.Mask & 1)
            cpus.push_back(cpu);
    }
    return cpus;
}

std::vector<std::string> thread_names() {
    std::vector<std::string> names;
    HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry{};
    entry.dwSize = sizeof entry;
    for (BOOL has_one = Thread32First(all, &entry); has_one; has_one = Thread32Next(all, &entry)) {
        if (entry.th32OwnerProcessID != GetCurrentProcessId())
            continue;
        HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, entry.th32ThreadID);
        names.push_back(name_of(thread));
        CloseHandle(thread);
    }
    CloseHandle(all);
    return names;
}

std::size_t descriptor_count() {
    DWORD handles = 0;
    GetProcessHandleCount(GetCurrentProcess(), &handles);
    return handles;
}

std::string process_id() {
    return std::to_string(GetCurrentProcessId());
}

int run_program(std::vector<std::string> arguments) {
    const std::string program = std::exchange(arguments[0], '"' + arguments[0] + '"');
    std::vector<const char*> words(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i)
        words[i] = arguments[i].c_str();
    return static_cast<int>(_spawnv(_P_WAIT, program.c_str(), words.data()));
}

} // namespace test

#endif
