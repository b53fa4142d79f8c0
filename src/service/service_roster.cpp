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
    w.add_to(departed_);
    if (w.timings)
        w.timings->add_to(*departed_timings_);
    workers_.erase(workers_.iterator_to(w));
}

void service_roster::add_coroutine(active_task& entry, job& task, time_point offered) noexcept {
    const std::lock_guard lock(mutex_);
    coroutines_.add(entry, &task, [offered] { return offered; });
}

void service_roster::remove_coroutine(active_task& entry, bool failed) noexcept {
    const std::lock_guard lock(mutex_);
    if (entry.is_linked()) // else it was excused
        coroutines_.complete(entry, failed);
    if (coroutines_.empty())
        no_coroutines_.notify_all();
}

void service_roster::add_guest(active_task& guest, job& task) noexcept {
    const std::lock_guard lock(mutex_);
    guests_.add(guest, &task, [] { return never; });
}

void service_roster::remove_guest(active_task& guest) noexcept {
    const std::lock_guard lock(mutex_);
    if (guest.is_linked())
        guests_.remove(guest);
}

bool service_roster::has_guests() const noexcept {
    const std::lock_guard lock(mutex_);
    return !guests_.empty();
}

void service_roster::excuse_ending_coroutines() noexcept {
    const std::lock_guard lock(mutex_);
    for (active_tasks<active_task>* tasks : {&guests_, &coroutines_}) {
        for (auto next = tasks->begin(); next != tasks->end();) {
            if (const active_task& entry = *next++; task_frame::holds(*entry.task))
                tasks->complete(entry, false);
        }
    }
}

bool service_roster::has_coroutines() const noexcept {
    const std::lock_guard lock(mutex_);
    return !coroutines_.empty();
}

std::uint64_t service_roster::await_no_coroutines() const {
    std::unique_lock lock(mutex_);
    wait_interruptibly(no_coroutines_, lock, never, [this] { return coroutines_.empty(); });
    return coroutines_.completed();
}

statistics service_roster::stats() const {
    const std::lock_guard lock(mutex_);
    statistics s = departed_;
    coroutines_.add_to(s);
    for (const service_worker& w : workers_)
        w.add_to(s);
    return s;
}

task_timings service_roster::timings() const {
    task_timings total;
    const std::lock_guard lock(mutex_);
    departed_timings_->add_to(total);
    coroutines_.add_to(total);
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
            s.status.label = innermost->settings.label();
        result.push_back(std::move(s.status));
    }
    return result;
}

std::vector<std::string> service_roster::running_labels() const {
    std::vector<std::string> labels;
    for (const sighting& s : look()) {
        for (const job_ptr& j : s.jobs)
            labels.emplace_back(j ? j->settings.label() : "");
    }
    const std::lock_guard lock(mutex_);
    coroutines_.add_labels_to(labels);
    return labels;
}

} // namespace sluice::detail
