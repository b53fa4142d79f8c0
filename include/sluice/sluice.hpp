#pragma once

/// \file
/// All of Sluice.

#include <sluice/available_cpus.hpp>
#include <sluice/blocking_queue.hpp>
#include <sluice/completion_service.hpp>
#include <sluice/concepts.hpp>
#include <sluice/count.hpp>
#include <sluice/drain_report.hpp>
#include <sluice/duration.hpp>
#include <sluice/error.hpp>
#include <sluice/executor_service.hpp>
#include <sluice/future.hpp>
#include <sluice/histogram.hpp>
#include <sluice/manual_clock.hpp>
#include <sluice/monitoring.hpp>
#include <sluice/options.hpp>
#include <sluice/periodic_options.hpp>
#include <sluice/prometheus.hpp>
#include <sluice/queue.hpp>
#include <sluice/queued_task.hpp>
#include <sluice/reject.hpp>
#include <sluice/scheduled_executor_service.hpp>
#include <sluice/scheduled_future.hpp>
#include <sluice/scheduler.hpp>
#include <sluice/shared_future.hpp>
#include <sluice/statistics.hpp>
#include <sluice/submit.hpp>
#include <sluice/task.hpp>
#include <sluice/task_group.hpp>
#include <sluice/task_options.hpp>
#include <sluice/this_task.hpp>
#include <sluice/thread_pool.hpp>
#include <sluice/timer.hpp>
#include <sluice/version.hpp>
