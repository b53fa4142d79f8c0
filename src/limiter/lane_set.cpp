#include "limiter/lane_set.hpp"

#include "workers/engine.hpp"

namespace sluice::detail {

namespace asio = boost::asio;

lane_set::lane_set(client& c, std::vector<limiter_target> targets)
    : size_(targets.size()), lanes_(std::make_unique<lane_state[]>(size_)),
      targets_(std::make_shared<limiter_target[]>(size_)) {
    for (std::size_t i = 0; i < targets.size(); ++i) {
        asio::any_io_executor& executor = targets[i].executor;
        executor =
            asio::prefer(asio::require(executor, execution::blocking.never), execution::outstanding_work.untracked);
        targets_.get()[i] = std::move(targets[i]);
        lanes_[i].owner = &c;
        lanes_[i].index = i;
    }
}

asio::any_io_executor lane_set::executor(std::size_t lane) const {
    return targets_ ? targets_.get()[lane].executor : asio::any_io_executor();
}

bool lane_set::is_only_thread(std::size_t lane) const noexcept {
    if (!targets_)
        return false;
    const limiter_target& target = targets_.get()[lane];
    const engine* const pool = this_worker_binding.pool;
    return (target.is_only_thread && target.is_only_thread()) ||
           (pool && pool->has_only_one_thread() && &pool->context() == target.context);
}

// The executors are shared, since the call may destroy the limiter by way of a function that the executor drops.
template <class Use>
void lane_set::use_executor(lock_type& lock, std::size_t lane, Use use) noexcept {
    const call_guard::pass in_use(in_use_);
    BOOST_ASSERT(in_use && is_open());
    auto targets = targets_;
    lock.unlock();
    use(targets.get()[lane].executor);
    targets.reset();
    lock.lock();
}

void lane_set::post(lock_type& lock, std::size_t lane) noexcept {
    ++batches_;
    ++lanes_[lane].pending;
    ++posts_in_progress_;
    use_executor(lock, lane, [&](const asio::any_io_executor& executor) {
        lanes_[lane].hand_over([&](posted_operation::function f) { executor.execute(std::move(f)); });
    });
    --posts_in_progress_;
}

bool lane_set::destroy_guard(lock_type& lock) noexcept {
    use_executor(lock, 0, [old = std::move(guard_)](const asio::any_io_executor&) mutable { old = {}; });
    return true;
}

bool lane_set::make_guard(lock_type& lock) noexcept {
    bool is_made = false;
    use_executor(lock, 0, [&](const asio::any_io_executor& executor) {
        asio::any_io_executor fresh;
        is_made = persist("a limiter", [&] { fresh = asio::prefer(executor, execution::outstanding_work.tracked); });
        lock.lock();
        if (!guard_ && is_open())
            guard_.swap(fresh);
        lock.unlock();
    });
    return is_made;
}

void lane_set::close(lock_type lock) noexcept {
    const auto targets = std::move(targets_);
    const asio::any_io_executor guard = std::move(guard_);
    lock.unlock();
    in_use_.close();
}

} // namespace sluice::detail
