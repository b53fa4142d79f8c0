#pragma once

#include <sluice/detail/job.hpp>

namespace sluice::detail {

// The right to read a job's outcome, which a future holds. The value or the exception goes when this does, although a
// queue's entry or a cancellation slot may keep the job itself for longer.
class outcome_reader {
public:
    outcome_reader() noexcept = default;
    explicit outcome_reader(job_ptr j) noexcept : job_(std::move(j)) {}
    outcome_reader(outcome_reader&&) noexcept = default;

    outcome_reader& operator=(outcome_reader other) noexcept {
        job_.swap(other.job_);
        return *this;
    }

    ~outcome_reader() {
        if (job_)
            job_->release_outcome();
    }

    job* get() const noexcept { return job_.get(); }

private:
    job_ptr job_;
};

// The same right, held jointly by the copies of a shared_future.
using shared_reader = std::shared_ptr<outcome_reader>;

inline shared_reader share(outcome_reader&& reader) {
    auto shared = std::make_shared<outcome_reader>(std::move(reader));
    shared->get()->outcome.is_shared.store(true, std::memory_order_relaxed);
    return shared;
}

inline job* job_of(const job_ptr& j) noexcept {
    return j.get();
}

inline job* job_of(const outcome_reader& reader) noexcept {
    return reader.get();
}

inline job* job_of(const shared_reader& reader) noexcept {
    return reader ? reader->get() : nullptr;
}

} // namespace sluice::detail
