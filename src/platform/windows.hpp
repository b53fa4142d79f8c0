#pragma once

// The system's headers, with the settings that Asio gives them. A unity build can have only one set of those.

#include <boost/asio/socket_base.hpp>

#include <process.h>
#include <windows.h>

// MinGW's library has had these for longer than its headers.
#if defined(__MINGW64_VERSION_MAJOR) && __MINGW64_VERSION_MAJOR < 11
extern "C" WINBASEAPI HRESULT WINAPI SetThreadDescription(HANDLE thread, PCWSTR name);
extern "C" WINBASEAPI HRESULT WINAPI GetThreadDescription(HANDLE thread, PWSTR* name);
#endif
