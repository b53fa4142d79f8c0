#pragma once

#include "admission/admission.hpp"
#include "task/awaited_handlers.hpp"

namespace sluice::detail {

// What every task_service is made of, around the backend that makes it one kind or the other.
struct service_parts {
    service_parts(task_backend& kind, const std::string& service_name, admission_settings settings,
                  std::function<void()> on_terminated)
        : backend(kind), name(service_name), control(kind, std::move(on_terminated)),
          entrance(service_name, std::move(settings), kind, tally, control) {}

    // The caller of these three keeps the service alive, since whoever awaits termination may destroy it at once.
    void shutdown() noexcept;
    // If it throws, the service is merely shut down.
    std::vector<task> shutdown_now(std::vector<std::string>* still_running = nullptr);
    // Returns a job that ends with a drain_report.
    job_ptr drain(duration grace);

    statistics stats() const;

    task_backend& backend;
    const std::string& name;
    counters tally;
    shutdown_control control;
    admission entrance;
    std::shared_ptr<awaited_handlers> handlers; // those of the executor_service that this is, or runs on; else null
};

} // namespace sluice::detail
