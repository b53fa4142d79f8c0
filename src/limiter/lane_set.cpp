#include "limiter/lane_set.hpp"

#include "core/report.hpp"
#include "core/scope.hpp"
#include "task/context_watch.hpp"
#include "workers/engine.hpp"

#include <sluice/detail/recycler.hpp>

namespace sluice::detail {

namespace asio = boost::asio;

lane_set::lane_set(client& c, std::vector<limiter_target> targets)
    : lanes_(std::make_unique<lane_state[]>(targets.size())), size_(static_cast<unsigned>(targets.size())) {
    for (unsigned i = 0; i < size_; ++i) {
        asio::any_io_executor& executor = targets[i].executor;
        executor =
            asio::prefer(asio::require(executor, execution::blocking.never), execution::outstanding_work.untracked);
        lanes_[i].target = std::move(targets[i]);
        lanes_[i].loop = loop_in(lanes_[i].target.executor);
        lanes_[i].owner = &c;
        lanes_[i].index = i;
    }
}

asio::any_io_executor lane_set::executor(std::size_t lane) const {
    return is_open_ ? lanes_[lane].target.executor : asio::any_io_executor();
}

bool lane_set::has_serial_loops() const noexcept {
    return is_open_ && lanes_[0].target.is_only_thread && lanes_[0].loop;
}

bool lane_set::is_only_thread(std::size_t lane) const noexcept {
    if (!is_open_)
        return false;
    const limiter_target& target = lanes_[lane].target;
    return (target.is_only_thread && target.is_only_thread()) || is_only_thread_of(target.context);
}

// The call may destroy the limiter, by way of a function that the executor drops. The executors must outlast it, so
// then it is their last user that releases them.
template <class Use>
void lane_set::use_executor(lock_type& lock, std::size_t lane, Use use) noexcept {
    const inside<lane_set> in_use(*this);
    BOOST_ASSERT(is_open_);
    ++users_;
    lock.unlock();
    use(lanes_[lane].target.executor);
    lock.lock();
    if (--users_ == 0 && last_user_releases_)
        release_executors(lock);
}

void lane_set::post(lock_type& lock, std::size_t lane) noexcept {
    ++batches_;
    ++lanes_[lane].pending;
    ++posts_in_progress_;
    use_executor(lock, lane, [&](const asio::any_io_executor& executor) {
        lanes_[lane].hand_over([&](posted_operation::function f) {
            // Asio recycles the memory of a post only on a thread that is inside run().
            if (const auto* loop = lanes_[lane].loop)
                asio::require(*loop, execution::allocator(block_allocator<char>())).execute(std::move(f));
            else
                executor.execute(std::move(f));
        });
    });
    --posts_in_progress_;
}

bool lane_set::destroy_guard(lock_type& lock) noexcept {
    use_executor(lock, 0, [old = std::move(guard_)](const asio::any_io_executor&) mutable { old.reset(); });
    return true;
}

bool lane_set::make_guard(lock_type& lock) noexcept {
    bool is_made = false;
    use_executor(lock, 0, [&](const asio::any_io_executor& executor) {
        std::unique_ptr<asio::any_io_executor> fresh;
        is_made = persist("a limiter", [&] {
            fresh = std::make_unique<asio::any_io_executor>();
            *fresh = asio::prefer(executor, execution::outstanding_work.tracked);
        });
        lock.lock();
        if (is_made && !guard_ && is_open_)
            guard_.swap(fresh);
        lock.unlock();
    });
    return is_made;
}

// Nothing reads the targets any more, so this needs no lock.
void lane_set::release_executors(lock_type& lock) noexcept {
    lock.unlock();
    for (unsigned i = 0; i < size_; ++i)
        lanes_[i].target = {};
    lock.lock();
}

void lane_set::close(lock_type lock) noexcept {
    is_open_ = false;
    const auto guard = std::move(guard_);
    for (unsigned round = 0; users_ > inside<lane_set>::count(*this); lock.lock()) {
        lock.unlock();
        back_off(round++);
    }
    last_user_releases_ = users_ > 0;
    if (users_ == 0)
        release_executors(lock);
    lock.unlock();
}

} // namespace sluice::detail
