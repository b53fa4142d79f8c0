#pragma once

#include "time/timetable.hpp"

#include <boost/asio/execution_context.hpp>
#include <sluice/detail/sync.hpp>

namespace sluice::detail {

class alarm;

// A clock that rings alarms. The real one has helper threads; a manual one rings them on the thread that moves it.
class alarm_clock {
public:
    virtual ~alarm_clock() = default;

    // The steady clock, which the whole process shares. Its threads start on first use, and end with its last user.
    static std::shared_ptr<alarm_clock> real();

    virtual time_point now() const noexcept = 0;
    // Makes sure that there is a thread to ring alarms. Throws std::system_error if none can start.
    virtual void start() {}
    // Ranks order the alarms that are due at the same time.
    std::uint64_t next_rank() noexcept { return ranks_.fetch_add(1, std::memory_order_relaxed); }

protected:
    using lock_type = std::unique_lock<std::mutex>;

    // A due alarm that has left the timetable, with its owner kept alive.
    struct ringing {
        void operator()() const noexcept;

        alarm* source;
        std::shared_ptr<void> owner;
    };

    lock_type lock() { return lock_type(mutex_); }
    // These three need the lock.
    time_point first_due() const noexcept { return alarms_.first_due(); }
    ringing take_first() noexcept;
    virtual void on_set(time_point /*due*/) noexcept {}

private:
    friend alarm;

    std::atomic<std::uint64_t> ranks_{0};
    std::mutex mutex_; // guards the rest, and a derived clock's state
    timetable alarms_;
    std::size_t enrolled_ = 0; // the alarms that exist, for all of which the timetable has room
};

// A call that a clock makes at a set time, with no lock held. Only making one can fail.
class alarm : private timetable_entry {
public:
    alarm(std::shared_ptr<alarm_clock> timekeeper, std::function<void()> ring);
    alarm(const alarm&) = delete;
    ~alarm();

    // Replaces any earlier setting; `never` clears it. `owner` is whatever this alarm is a member of: it is kept alive
    // while the alarm rings, and if it has gone the alarm does not ring.
    void set(time_point due, std::weak_ptr<void> owner) noexcept { set(due, std::move(owner), clock_->next_rank()); }
    void set(time_point due, std::weak_ptr<void> owner, std::uint64_t tie_break) noexcept;

private:
    friend alarm_clock;

    const std::shared_ptr<alarm_clock> clock_;
    const std::function<void()> ring_;
    std::weak_ptr<void> owner_; // guarded by the clock's lock
};

// Makes the context's notify_fork() carry the real clock's alarms over into the child.
void keep_alarms_across_fork(boost::asio::execution_context& context);

} // namespace sluice::detail
