// Seeded random programs, run on asio::thread_pool and on sluice::thread_pool.

#include "support/socket_pair.hpp"
#include "support/support.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <deque>
#include <random>
#include <set>

using namespace test;

BOOST_AUTO_TEST_SUITE(swap_random)

// Each handler makes a few more, by any of Asio's means, until a budget is spent. Handlers are numbered as they are
// made. A recursive mutex makes each one's choices atomic, so that the numbers follow the order of the posts.
template <class Pool>
class random_program {
public:
    random_program(unsigned seed, std::size_t threads) : pool_(threads), random_(seed), has_one_thread_(threads == 1) {
        connect_sockets(writer_, reader_);
        asio::post(pool_, [this] { act(8); });
        pool_.join();
    }

    // The handlers' numbers, in the order in which they started.
    std::vector<int> started;
    int made = 0;
    // The most handlers that were queued straight on the pool before another such, and had not started when it did.
    std::ptrdiff_t worst_overtaking = 0;

private:
    struct handler {
        void operator()(error_code = {}, std::size_t = 0) const { program->start(number); }
        random_program* program;
        int number;
    };

    void start(int number) {
        const std::lock_guard lock(mutex_);
        started.push_back(number);
        if (const auto place = waiting_.find(number); place != waiting_.end()) {
            worst_overtaking = std::max(worst_overtaking, std::distance(waiting_.begin(), place));
            waiting_.erase(place);
        }
        act(1 + pick(2));
    }

    void act(std::size_t steps) {
        const std::lock_guard lock(mutex_);
        for (; steps > 0 && made < budget; --steps)
            step();
        while (made >= budget && !timers_.empty())
            timers_.pop_front(); // this cancels its wait
    }

    void step() {
        const auto& strand = strands_[pick(strands_.size())];
        std::size_t choice = pick(14);
#ifdef BOOST_ASIO_HAS_IOCP // a thread of Asio's passes completions to either pool, in no order with its posts
        if (has_one_thread_ && choice >= 7 && choice <= 9)
            choice = 12;
        else if (choice == 7)
            choice = 8;
#endif
        switch (choice) {
        case 0:
            return asio::defer(pool_, next());
        case 1:
            return asio::dispatch(pool_, next());
        case 2:
            return asio::post(strand, next());
        case 3:
            return asio::dispatch(strand, next());
        case 4:
            return asio::defer(strand, next());
        case 5: // the same strand, under another type
            return asio::post(asio::strand<asio::any_io_executor>(strand), next());
        case 6:
            return asio::dispatch(asio::any_io_executor(strand), next());
        case 7: // a timer that is cancelled at once
            return asio::steady_timer(pool_, 1h).async_wait(next_in_line());
        case 8: // a timer that a later handler cancels
            timers_.emplace_back(strand, 1h).async_wait(next());
            asio::post(pool_, next_in_line());
            if (timers_.size() > 3)
                timers_.pop_front();
            return;
        case 9: // each byte is written at once, and all but the first by a continuation
            return has_one_thread_ ? write_bytes(1 + pick(3)) : let_timer_expire();
        case 10:
            return asio::co_spawn(strand, yield(pick(4), next()), asio::detached);
        case 11:
            return asio::co_spawn(pool_, yield(pick(4), next()), asio::detached);
        default:
            return asio::post(pool_, next_in_line());
        }
    }

    void write_bytes(std::size_t n) {
        error_code ignored;
        std::array<char, 64> sink{};
        if (reader_.available() > 0)
            reader_.read_some(asio::buffer(sink), ignored);
        const auto one_at_a_time = [](error_code, std::size_t) { return std::size_t{1}; };
        asio::async_write(writer_, asio::buffer("abc", n), one_at_a_time, next());
    }

    // When a timer is seen to expire is up to the kernel, so this has no place in a comparison of orders.
    void let_timer_expire() {
        const auto timer = std::make_shared<asio::steady_timer>(pool_, std::chrono::microseconds(pick(200)));
        timer->async_wait([timer, done = next()](error_code) { done(); });
    }

    static asio::awaitable<void> yield(std::size_t times, handler done) {
        for (; times > 0; --times)
            co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
        done();
    }

    std::size_t pick(std::size_t choices) {
        return random_() % choices;
    }
    handler next() {
        return {this, made++};
    }
    handler next_in_line() {
        waiting_.insert(made);
        return next();
    }

    static constexpr int budget = 400;

    Pool pool_;
    std::array<asio::strand<typename Pool::executor_type>, 2> strands_{asio::make_strand(pool_),
                                                                       asio::make_strand(pool_)};
    paired_socket writer_{pool_};
    paired_socket reader_{pool_};
    std::recursive_mutex mutex_; // guards the rest, and the public fields
    std::deque<asio::steady_timer> timers_;
    std::set<int> waiting_;
    std::mt19937 random_;
    const bool has_one_thread_;
};

BOOST_AUTO_TEST_CASE(one_thread_gives_the_same_order) {
    for (unsigned seed = 1; seed <= 60; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        const random_program<asio::thread_pool> theirs(seed, 1);
        const random_program<sluice::thread_pool> ours(seed, 1);
        BOOST_REQUIRE_GE(theirs.started.size(), 400U);
        BOOST_REQUIRE_EQUAL_COLLECTIONS(ours.started.begin(), ours.started.end(), theirs.started.begin(),
                                        theirs.started.end());
    }
}

// Each of the other threads may have taken one handler, and not yet have started it.
using pools = std::tuple<asio::thread_pool, sluice::thread_pool>;
BOOST_AUTO_TEST_CASE_TEMPLATE(several_threads_overtake_only_what_the_others_hold, Pool, pools) {
    for (unsigned seed = 1; seed <= 60; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        const unsigned threads = 2 + seed % 3;
        const random_program<Pool> program(seed, threads);
        BOOST_REQUIRE_EQUAL(program.started.size(), program.made);
        BOOST_REQUIRE_LT(program.worst_overtaking, threads);
    }
}

BOOST_AUTO_TEST_SUITE_END()
