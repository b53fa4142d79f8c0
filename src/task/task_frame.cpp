#include "task/task_frame.hpp"

#include <set>

namespace sluice::detail {
namespace {

// The jobs of this thread's indexed frames. It exists only while there are any.
constinit thread_local std::multiset<const job*>* indexed_jobs = nullptr;

void remove_from_index(const job* j) noexcept {
    indexed_jobs->erase(indexed_jobs->find(j));
    if (indexed_jobs->empty())
        delete std::exchange(indexed_jobs, nullptr);
}

} // namespace

// Passes stop requests on to the frame's job: those to its pool, and to the task that is running it while it waits.
struct task_frame::stop_links : recycled {
    stop_links(job& j, const std::stop_token& pool, const std::stop_token& waiter) noexcept
        : from_pool(pool, stop_job{&j}), from_waiter(waiter, stop_job{&j, true}) {}

    std::stop_callback<stop_job> from_pool;
    std::stop_callback<stop_job> from_waiter;
};

void task_frame::clean_up() noexcept {
    delete links_;
    if (is_indexed_ && job_)
        remove_from_index(job_);
}

std::stop_token task_frame::current_stop_token() {
    task_frame* const frame = innermost ? innermost->task_ : nullptr;
    const task_context* const context = frame ? frame->context_ : nullptr;
    const std::stop_token none;
    const std::stop_token& pool = context ? context->stop : none;
    if (!frame || !frame->job_)
        return pool;
    if (context && context->token_user)
        context->token_user->on_token_wanted();
    if (!frame->links_) {
        const task_frame* waiter = frame->outer_;
        while (waiter && !waiter->job_)
            waiter = waiter->outer_;
        const bool is_helped = waiter && waiter->job_ == frame->job_ && waiter->waiter_stop_;
        if (is_helped || pool.stop_possible())
            frame->links_ = new stop_links(*frame->job_, pool, is_helped ? *waiter->waiter_stop_ : none);
    }
    return frame->job_->stop.token();
}

// Every wait asks this, and waits nest thousands deep. So frames that have once made the walk long go into an index.
bool task_frame::holds(const job& j) noexcept {
    constexpr unsigned longest_walk = 64;
    unsigned walked = 0;
    for (const task_frame* f = innermost; f && !f->is_indexed_; f = f->outer_, ++walked) {
        if (f->job_ == &j)
            return true;
    }
    if (walked > longest_walk)
        index_frames();
    return indexed_jobs && indexed_jobs->contains(&j);
}

void task_frame::index_frames() noexcept {
    try {
        auto added = std::make_unique<std::multiset<const job*>>();
        for (const task_frame* f = innermost; f && !f->is_indexed_; f = f->outer_) {
            if (f->job_)
                added->insert(f->job_);
        }
        if (indexed_jobs)
            indexed_jobs->merge(*added);
        else if (!added->empty())
            indexed_jobs = added.release();
    } catch (const std::bad_alloc&) { // the next walk is as long, and tries again
        return;
    }
    for (task_frame* f = innermost; f && !f->is_indexed_; f = f->outer_)
        f->is_indexed_ = true;
}

} // namespace sluice::detail
