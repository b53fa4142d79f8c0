#include "service/service_roster.hpp"

namespace sluice::detail {

void service_roster::add(service_worker& w) noexcept {
    const std::lock_guard lock(mutex_);
    workers_.push_back(w);
}

void service_roster::remove(service_worker& w) noexcept {
    const std::lock_guard lock(mutex_);
    w.add_to(departed_);
    if (w.timings) {
        w.timings->queue_wait.add_to(departed_timings_->queue_wait);
        w.timings->run_time.add_to(departed_timings_->run_time);
    }
    workers_.erase(workers_.iterator_to(w));
}

statistics service_roster::stats() const {
    const std::lock_guard lock(mutex_);
    statistics s = departed_;
    for (const service_worker& w : workers_)
        w.add_to(s);
    return s;
}

task_timings service_roster::timings() const {
    task_timings total;
    const auto add = [&](const timing_recorders& r) {
        r.queue_wait.add_to(total.queue_wait);
        r.run_time.add_to(total.run_time);
    };
    const std::lock_guard lock(mutex_);
    add(*departed_timings_);
    for (const service_worker& w : workers_)
        add(*w.timings);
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
        s.status.busy = !s.jobs.empty();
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
        if (s.status.busy && s.jobs.back())
            s.status.label = s.jobs.back()->label();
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
    return labels;
}

} // namespace sluice::detail
