#pragma once

// Chooses the sources of this folder that a build uses. Each of the others compiles to nothing.

#if defined(_WIN32)
#define SLUICE_WINDOWS
#elif defined(__APPLE__)
#define SLUICE_POSIX
#define SLUICE_MACOS
#elif defined(__FreeBSD__)
#define SLUICE_POSIX
#define SLUICE_FREEBSD
#elif defined(__linux__)
#define SLUICE_POSIX
#define SLUICE_LINUX
#else
#error "Sluice has no code for this system. It runs on Linux, Windows, macOS and FreeBSD."
#endif

// macOS and FreeBSD wait and accept in ways that any POSIX system can. With SLUICE_PLAIN_POSIX, Linux does so too, so
// that the code can be tested there.
#if defined(SLUICE_LINUX) && !defined(SLUICE_PLAIN_POSIX)
#define SLUICE_LINUX_CALLS
#endif

// Whether thread_local variables outlast the system's call at a thread's end. macOS and MinGW free them first.
#if defined(SLUICE_LINUX_CALLS) || defined(SLUICE_FREEBSD)
#define SLUICE_THREAD_END_HOOK
#endif
