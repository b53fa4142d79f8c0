#pragma once

/// \file
/// A task outside a pool: sluice::task.

#include <sluice/detail/make_job.hpp> // for a task made from a coroutine
#include <sluice/detail/posted_task.hpp>
#include <sluice/detail/task_handle.hpp>
