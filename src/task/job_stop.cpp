#include <sluice/detail/job_stop.hpp>

#include <boost/assert.hpp>

#include <climits>
#include <utility>

namespace sluice::detail {

std::stop_token job_stop::token() {
    std::unique_lock lock(lock_);
    if (source_.stop_possible())
        return source_.get_token();
    lock.unlock();
    std::stop_source fresh;
    const std::lock_guard again(lock_);
    if (!source_.stop_possible()) {
        if (is_requested_)
            fresh.request_stop(); // it has no callbacks yet
        source_.swap(fresh);
    }
    return source_.get_token();
}

bool job_stop::attach(job_waiter& w) noexcept {
    const std::lock_guard lock(lock_);
    BOOST_ASSERT(!waiter_);
    if (unheard_ > 0)
        --unheard_;
    else
        waiter_ = &w;
    return waiter_ != nullptr;
}

bool job_stop::detach() noexcept {
    const std::lock_guard lock(lock_);
    return std::exchange(waiter_, nullptr) != nullptr;
}

std::pair<std::stop_source, job_waiter*> job_stop::record_request() noexcept {
    const std::lock_guard lock(lock_);
    is_requested_ = true;
    if (!waiter_ && unheard_ < UCHAR_MAX)
        ++unheard_;
    return {source_, std::exchange(waiter_, nullptr)};
}

} // namespace sluice::detail
