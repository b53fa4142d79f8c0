#include "service/service_roster.hpp"

#include "task/task_frame.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice::detail {

void service_roster::add(service_worker& w) noexcept {
    const std::lock_guard lock(mutex_);
    workers_.push_back(w);
}

void service_roster::remove(service_worker& w) noexcept {
    const std::lock_guard lock(mutex_);
    w.add_to(shared_);
    if (w.timings)
        w.timings->add_to(*shared_timings_);
    workers_.erase(workers_.iterator_to(w));
}

void service_roster::add(coroutine_entry& c, std::chrono::nanoseconds waited) noexcept {
    const std::lock_guard lock(mutex_);
    coroutines_.push_back(c);
    if (shared_timings_)
        shared_timings_->queue_wait.record(waited);
}

void service_roster::remove(coroutine_entry& c, bool failed, std::chrono::nanoseconds ran) noexcept {
    const std::lock_guard lock(mutex_);
    if (!c.is_linked()) // it was excused
        return;
    coroutines_.erase(coroutines_.iterator_to(c));
    ++coroutines_ended_;
    ++shared_.completed;
    shared_.failed += failed;
    if (shared_timings_)
        shared_timings_->run_time.record(ran);
    if (coroutines_.empty())
        no_coroutines_.notify_all();
}

void service_roster::add(service_host::guest& g) noexcept {
    const std::lock_guard lock(mutex_);
    guests_.push_back(g);
}

void service_roster::remove(service_host::guest& g) noexcept {
    const std::lock_guard lock(mutex_);
    if (g.is_linked()) // else it was excused
        guests_.erase(guests_.iterator_to(g));
}

bool service_roster::has_guests() const noexcept {
    const std::lock_guard lock(mutex_);
    return !guests_.empty();
}

void service_roster::excuse_ending_coroutines() noexcept {
    const std::lock_guard lock(mutex_);
    guests_.remove_if([](const service_host::guest& g) { return task_frame::holds(*g.task); });
    coroutines_.remove_and_dispose_if([](const coroutine_entry& c) { return task_frame::holds(*c.task); },
                                      [this](coroutine_entry*) { ++shared_.completed; });
}

bool service_roster::has_coroutines() const noexcept {
    const std::lock_guard lock(mutex_);
    return !coroutines_.empty();
}

std::uint64_t service_roster::await_no_coroutines() const {
    std::unique_lock lock(mutex_);
    wait_interruptibly(no_coroutines_, lock, never, [this] { return coroutines_.empty(); });
    return coroutines_ended_;
}

statistics service_roster::stats() const {
    const std::lock_guard lock(mutex_);
    statistics s = shared_;
    s.active += coroutines_.size();
    for (const service_worker& w : workers_)
        w.add_to(s);
    return s;
}

task_timings service_roster::timings() const {
    task_timings total;
    const std::lock_guard lock(mutex_);
    shared_timings_->add_to(total);
    for (const service_worker& w : workers_)
        w.timings->add_to(total);
    return total;
}

// A reference taken here may be a job's last, and its result has a destructor: they are released after the lock.
std::vector<service_roster::sighting> service_roster::look() const {
    std::vector<sighting> seen;
    const std::lock_guard lock(mutex_);
    for (service_worker& w : workers_) {
        sighting& s = seen.emplace_back();
        s.status.name = w.name;
        // Of these two, `started` first: the other way round, a fast worker would seem to be thousands of tasks deep.
        const std::uint64_t started = w.started.get();
        s.jobs.resize(excess(started, w.completed.get()));
        for (std::size_t i = 0; i < std::min(s.jobs.size(), w.labels.size()); ++i)
            s.jobs[i] = w.labels[i].read();
        s.resumed = w.resumed_label.read();
        s.status.busy = s.resumed || !s.jobs.empty();
        if (s.status.busy && w.timings) {
            const time_point since = w.running_since.load(std::memory_order_relaxed);
            s.status.running_for = clock::now() - since;
        }
    }
    return seen;
}

std::vector<worker_status> service_roster::statuses() const {
    std::vector<worker_status> result;
    for (sighting& s : look()) {
        if (const job_ptr& innermost = s.resumed || s.jobs.empty() ? s.resumed : s.jobs.back())
            s.status.label = innermost->label();
        result.push_back(std::move(s.status));
    }
    return result;
}

std::vector<std::string> service_roster::running_labels() const {
    std::vector<std::string> labels;
    for (const sighting& s : look()) {
        for (const job_ptr& j : s.jobs)
            labels.emplace_back(j ? j->label() : "");
    }
    const std::lock_guard lock(mutex_);
    for (const coroutine_entry& c : coroutines_)
        labels.emplace_back(c.task->label());
    return labels;
}

} // namespace sluice::detail
