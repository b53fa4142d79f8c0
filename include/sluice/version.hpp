#pragma once

/// \file
/// The library's version. The build files read it from here.

/// Sluice's version, as Boost writes its own: major * 100000 + minor * 100 + patch.
#define SLUICE_VERSION 200000
