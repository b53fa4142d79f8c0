#include "service/service_core.hpp"
#include "task/coroutine.hpp"

#include <sluice/executor_service.hpp>

namespace sluice::detail {

// For a coroutine task, which any worker may resume.
class service_runner::suspending_observer final : public coroutine_observer {
public:
    suspending_observer(service_runner& runner, time_point since)
        : keep_(runner.pool_.shared_from_this()), runner_(runner), since_(since) {}

private:
    boost::asio::any_io_executor executor() override { return service_executor(engine_ref(runner_.pool_)); }

    run_supervisor* supervisor() noexcept override { return &runner_.core_.parts().rules; }

    void starting(job* j) override {
        runner_.core_.workers().roster().add_coroutine(entry_, *j, since_);
        runner_.core_.on_coroutines_changed();
        slowness_ = runner_.hooks_.watch_for_slowness(j->settings.label());
        runner_.hooks_.before(j->settings.label());
    }

    void ended(run_result result) noexcept override {
        service_core& core = runner_.core_;
        runner_.hooks_.after(entry_.task->settings.label(), result);
        slowness_.reset();
        core.workers().roster().remove_coroutine(entry_, result.failed);
        core.on_coroutines_changed();
    }

    void resuming(job& j) noexcept override {
        if (!runner_.pool_.is_worker())
            return;
        service_worker& w = *this_service_worker;
        outer_ = std::exchange(w.resumed, &j);
        outer_start_ = w.running_since.load(std::memory_order_relaxed);
        w.running_since.store(start_, std::memory_order_relaxed);
        w.resumed_label.show(&j);
    }

    void suspending() noexcept override {
        if (!runner_.pool_.is_worker())
            return;
        service_worker& w = *this_service_worker;
        w.resumed_label.show(w.resumed = outer_);
        w.running_since.store(outer_start_, std::memory_order_relaxed);
    }

    const std::shared_ptr<engine> keep_;
    service_runner& runner_;
    const time_point since_;
    const time_point start_ = runner_.has_timings_ ? clock::now() : time_point();
    active_task entry_;
    task_hooks::slowness_watch slowness_;
    job* outer_ = nullptr; // the coroutine task that the worker was inside when it resumed this one
    time_point outer_start_;
};

// For a task that ends on the worker that starts it.
class service_runner::function_observer final : public run_observer {
public:
    function_observer(service_runner& runner, service_worker& w, time_point since, bool holds_load) noexcept
        : runner_(runner), w_(w), since_(since), holds_load_(holds_load) {}

    ~function_observer() {
        if (holds_load_) // the task was skipped, or is a coroutine
            runner_.core_.release_load();
    }

    void skipped(errc why) noexcept override {
        runner_.core_.parts().tally.withdrawn(fate_of(why));
        runner_.core_.store().on_withdrawn();
    }

    void starting(job* j) override {
        label_ = j ? j->settings.label() : std::string_view();
        depth_ = w_.started.get() - w_.completed.get();
        if (shows_label())
            w_.labels[depth_].show(j);
        if (w_.timings) {
            start_ = clock::now();
            outer_start_ = w_.running_since.load(std::memory_order_relaxed);
            w_.running_since.store(start_, std::memory_order_relaxed);
            w_.timings->queue_wait.record(between(since_, start_));
        }
        w_.started.add();
        if (runner_.hooks_.any()) {
            slowness_ = runner_.hooks_.watch_for_slowness(label_);
            runner_.hooks_.before(label_);
        }
    }

    void ended(run_result result) noexcept override {
        service_core& core = runner_.core_;
        if (runner_.hooks_.any() || result.unclaimed)
            runner_.hooks_.after(label_, result);
        slowness_.reset();
        if (result.failed)
            w_.failed.add();
        if (w_.timings)
            w_.timings->run_time.record(clock::now() - start_);
        if (holds_load_)
            core.load().release(); // before the count, so that a worker which is seen to be idle can be handed a task
        w_.completed.add();
        if (depth_ > 0)
            w_.running_since.store(outer_start_, std::memory_order_relaxed);
        if (shows_label())
            w_.labels[depth_].show(nullptr);
        if (std::exchange(holds_load_, false))
            core.parts().entrance.made_room();
    }

    run_supervisor* supervisor() noexcept override { return &runner_.core_.parts().rules; }

    std::unique_ptr<coroutine_observer> for_coroutine() override {
        return std::make_unique<suspending_observer>(runner_, since_);
    }

private:
    bool shows_label() const noexcept { return !label_.empty() && depth_ < w_.labels.size(); }

    service_runner& runner_;
    service_worker& w_;
    const time_point since_;
    bool holds_load_;
    std::string_view label_;
    std::size_t depth_ = 0; // how many tasks this one runs inside
    time_point start_;
    time_point outer_start_;
    task_hooks::slowness_watch slowness_;
};

service_runner::service_runner(service_core& core, engine& pool, const options& settings, bool counts_load)
    : core_(core), pool_(pool), hooks_(pool, settings), counts_load_(counts_load), has_timings_(settings.timings),
      observes_tasks_(hooks_.any() || has_timings_ || counts_load) {}

void service_runner::run_observed(service_worker& w, closure& c) noexcept {
    function_observer observer(*this, w, has_timings_ ? stamp_of(c) : never, counts_load_);
    run_task(c, &context_, observer);
}

void service_runner::run_nested(job& j, time_point since) noexcept {
    function_observer observer(*this, *this_service_worker, since, false);
    run_job(j, &context_, observer);
}

void service_runner::run_here(job& j) noexcept {
    core_.parts().rules.shed_stale_tasks();
    if (!j.claim(*this))
        return;
    core_.store().remove(j);
    core_.parts().entrance.made_room();
    run_nested(j, j.settings.details() ? j.settings.details()->offered : never);
}

void service_runner::withdraw(job& j, errc why) noexcept {
    const auto keep = pool_.shared_from_this(); // the service may terminate as soon as the job is counted
    core_.store().remove(j);
    core_.parts().rules.on_left(j);
    core_.parts().tally.withdrawn(fate_of(why));
    core_.store().on_withdrawn();
}

bool service_runner::add_worker() noexcept {
    worker_group& workers = core_.workers();
    auto lock = workers.lock();
    const pool_rules& rules = workers.rules(lock);
    return rules.starting > 0 || (rules.needs_workers() && rules.may_grow() && workers.start(lock));
}

} // namespace sluice::detail
