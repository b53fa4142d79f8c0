#pragma once

#include "admission/admission.hpp"
#include "admission/counters.hpp"
#include "admission/service_view.hpp"
#include "admission/service_waits.hpp"
#include "admission/shutdown_control.hpp"
#include "admission/supervisor.hpp"
#include "core/report.hpp"
#include "task/awaited_handlers.hpp"
#include "task/drain.hpp"
#include "task/failure_sink.hpp"

namespace sluice::detail {

// All that differs between an executor_service and a limiter.
struct service_roles {
    task_store& store;
    shutdown_steps& shutdown;
    service_waits& waits;
    service_view& view;
};

// What every task_service is made of.
struct service_parts final : drain_subject {
    // `settings` are sluice::options or limiter_options, and `error_hook` must outlive this. Throws
    // std::invalid_argument naming the setting that is wrong.
    template <class Options>
    service_parts(service_roles roles, std::string service_name, const error_handler& error_hook, Options& settings,
                  rejection_policy on_reject, std::shared_ptr<alarm_clock> its_clock)
        : store(roles.store), waits(roles.waits), view(roles.view), clock(std::move(its_clock)), on_error(error_hook),
          on_unobserved(settings.on_unobserved ? std::make_unique<error_handler>(std::move(settings.on_unobserved))
                                               : nullptr),
          failures(new failure_sink(std::move(service_name), on_error, on_unobserved.get())), control(roles.shutdown),
          rules(*this, settings.shed), entrance(*this, admission_settings(settings), std::move(on_reject)) {}

    ~service_parts() { failures->close(); }

    // For its owner, before the first task.
    void set_self(std::weak_ptr<service_parts> owned) noexcept {
        self = std::move(owned);
        entrance.connect();
    }

    // A share in the service, which keeps all its parts alive.
    std::shared_ptr<service_parts> pin() const noexcept { return self.lock(); }
    const std::string& name() const noexcept override { return failures->name(); }
    void report(std::exception_ptr error) const noexcept override {
        detail::report(on_error, name(), std::move(error));
    }
    statistics stats() const;

    // The caller of these three keeps the service alive, since whoever awaits termination may destroy it at once.
    void shutdown() noexcept;
    // If it throws, the service is merely shut down.
    std::vector<task> shutdown_now(std::vector<std::string>* still_running = nullptr);
    // The part of that which needs no memory. The tasks that had not started go to `left`, or are destroyed.
    void stop(std::vector<task>* left = nullptr) noexcept;

    std::shared_ptr<alarm_clock> timekeeper() const override { return clock; }
    job_ptr termination_event() override { return control.termination_event(); }
    bool has_terminated() const noexcept override { return control.state() == run_state::terminated; }
    std::vector<std::string> running_labels() const override { return view.running_labels(); }
    std::size_t begin_drain(duration grace) noexcept override;
    void cut_off(drain_report& report) override;

    task_store& store;
    service_waits& waits;
    service_view& view;
    std::weak_ptr<service_parts> self;
    const std::shared_ptr<alarm_clock> clock;
    const error_handler& on_error;
    const std::unique_ptr<const error_handler> on_unobserved; // may be null
    const boost::intrusive_ptr<failure_sink> failures;
    counters tally;
    shutdown_control control;
    supervisor rules;
    admission entrance;
    std::shared_ptr<awaited_handlers> handlers; // those of the executor_service that this is, or runs on; else null
};

} // namespace sluice::detail
