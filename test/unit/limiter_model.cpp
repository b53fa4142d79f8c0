// Random operations on a limiter in virtual time, each checked against a plain model.

#include "support/polled_loop.hpp"
#include "support/support.hpp"

#include <sluice/limiter.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/steady_timer.hpp>

#include <deque>
#include <map>
#include <random>

BOOST_AUTO_TEST_SUITE(limiter_model)

using namespace test;

constexpr int no_limit = 1'000'000;

struct settings {
    int limit;
    int capacity;
    int limit_per_key;
    int queue_per_key;
    int period; // the ticks between starts; 0 is no rate
    int burst;
    bool evicts;
};

// What can be seen from outside.
struct history {
    std::vector<int> started;
    std::map<int, error_code> failed;
};

// An empty string stands for no key. Time is in whole ticks. Starts are allowed at even ones and deadlines fall on odd
// ones, so the two never tie.
class model {
public:
    explicit model(const settings& s) : s_(s), credit_(s.period * s.burst) {}

    void offer(int id, const std::string& key, int start_within, bool may_wait, bool may_evict) {
        ++stats.submitted;
        if (may_start(key))
            return start({id, key});
        while (may_evict && s_.evicts && !has_room(key) && victim_for(key))
            drop(victim_for(key)->id, stats.evicted, errc::evicted);
        if (!may_wait || !has_room(key)) {
            ++stats.rejected;
            seen.failed[id] = errc::queue_full;
            return;
        }
        waiting_.push_back({id, key, now_ + start_within});
        update(key);
    }

    void end(int id) {
        const auto task = std::ranges::find(active, id, &entry::id);
        const std::string key = task->key;
        active.erase(task);
        ++stats.completed;
        update_turn(key);
        grant();
    }

    bool is_waiting(int id) const { return std::ranges::count(waiting_, id, &entry::id) > 0; }
    std::size_t queued() const { return waiting_.size(); }
    void cancel(int id) { drop(id, stats.cancelled, errc::cancelled); }

    void set_limit(int limit) {
        s_.limit = limit;
        grant();
    }

    void tick() {
        ++now_;
        credit_ = std::min(credit_ + 1, s_.period * s_.burst);
        for (const entry& e : std::vector(waiting_)) {
            if (e.deadline == now_)
                drop(e.id, stats.expired, errc::expired);
        }
        grant();
    }

    struct entry {
        int id;
        std::string key;
        int deadline = 0;
    };

    std::vector<entry> active;
    history seen;
    sluice::statistics stats;

private:
    static int count(const std::vector<entry>& tasks, const std::string& key) {
        return static_cast<int>(std::ranges::count(tasks, key, &entry::key));
    }

    bool key_may_start(const std::string& key) const { return key.empty() || count(active, key) < s_.limit_per_key; }
    bool key_is_full(const std::string& key) const { return !key.empty() && count(waiting_, key) >= s_.queue_per_key; }
    bool has_room(const std::string& key) const { return !key_is_full(key) && std::ssize(waiting_) < s_.capacity; }
    bool may_start(const std::string& key) const {
        return std::ssize(active) < s_.limit && credit_ >= s_.period && key_may_start(key);
    }

    const entry* oldest_of(const std::string& key) const {
        const auto found = std::ranges::find(waiting_, key, &entry::key);
        return found == waiting_.end() ? nullptr : &*found;
    }

    // Of named keys with the same length, the one that changed last is spared. Against no key, age decides.
    const entry* victim_for(const std::string& key) const {
        if (key_is_full(key))
            return oldest_of(key);
        const auto length = [&](const std::string& k) { return count(waiting_, k); };
        const entry* named = changes_.empty() ? nullptr : oldest_of(*std::ranges::max_element(changes_, {}, length));
        const entry* keyless = oldest_of("");
        if (!named || !keyless)
            return named ? named : keyless;
        return std::pair(length(""), -keyless->id) > std::pair(length(named->key), -named->id) ? keyless : named;
    }

    void update_turn(const std::string& key) {
        if (!oldest_of(key) || !key_may_start(key))
            std::erase(turns_, key);
        else if (std::ranges::count(turns_, key) == 0)
            turns_.push_back(key);
    }

    void update(const std::string& key) {
        update_turn(key);
        std::erase(changes_, key);
        if (!key.empty())
            changes_.push_back(key);
    }

    entry remove(int id) {
        const auto task = std::ranges::find(waiting_, id, &entry::id);
        entry removed = *task;
        waiting_.erase(task);
        update(removed.key);
        return removed;
    }

    void drop(int id, std::uint64_t& counter, errc why) {
        remove(id);
        ++counter;
        seen.failed[id] = why;
    }

    void start(const entry& e) {
        credit_ -= s_.period;
        active.push_back(e);
        seen.started.push_back(e.id);
        std::erase(turns_, e.key);
        update_turn(e.key);
    }

    void grant() {
        while (!turns_.empty() && may_start(turns_.front()))
            start(remove(oldest_of(turns_.front())->id));
    }

    settings s_;
    int now_ = 0;
    int credit_;
    std::vector<entry> waiting_; // in order of arrival
    std::vector<std::string> turns_;
    std::vector<std::string> changes_; // the named keys, by when their length last changed
};

// The real thing. Its tasks are coroutines or permits, which last until they are told to end.
class subject : public polled_loop {
public:
    explicit subject(const settings& s)
        : limiter(io,
                  {.limit = s.limit,
                   .queue = sluice::queue::bounded(s.capacity),
                   .on_reject = s.evicts ? sluice::reject::discard_oldest : sluice::reject::discard,
                   .limit_per_key = s.limit_per_key,
                   .queue_per_key = s.queue_per_key,
                   .rate = s.period ? std::optional(sluice::rate{1, s.period * 1ms, s.burst}) : std::nullopt},
                  clock) {}

    subject(const subject&) = delete;

    ~subject() {
        limiter.shutdown_now();
        poll();
    }

    void submit(int id, const sluice::task_options& options) {
        task& t = tasks_.emplace_back(io);
        t.result = limiter.submit(options, [this, id, &t]() -> asio::awaitable<void> {
            seen_.started.push_back(id);
            co_await t.gate.async_wait(asio::as_tuple(asio::use_awaitable));
        });
    }

    void acquire(int id, const sluice::task_options& options) {
        task& t = tasks_.emplace_back(io);
        const auto answer = [this, id](error_code e, sluice::permit p) { note(id, e, std::move(p)); };
        limiter.async_acquire(options, asio::bind_cancellation_slot(t.signal.slot(), answer));
    }

    void try_acquire(int id, const sluice::task_options& options) {
        tasks_.emplace_back(io);
        note(id, errc::queue_full, limiter.try_acquire(options));
    }

    void end(int id) {
        at(id).gate.cancel();
        at(id).held.release();
    }

    void cancel(int id) {
        if (at(id).result.valid())
            at(id).result.cancel();
        at(id).signal.emit(asio::cancellation_type::total);
    }

    const history& seen() {
        for (int id = 0; id < std::ssize(tasks_); ++id) {
            if (auto& result = at(id).result; result.valid() && result.error())
                seen_.failed[id] = std::exchange(result, {}).error();
        }
        return seen_;
    }

    sluice::limiter limiter;

private:
    struct task {
        explicit task(asio::io_context& loop) : gate(loop, 1h) {}

        asio::steady_timer gate;
        asio::cancellation_signal signal;
        sluice::future<void> result;
        sluice::permit held;
    };

    task& at(int id) { return tasks_[static_cast<std::size_t>(id)]; }

    void note(int id, error_code why_not, sluice::permit p) {
        if (p)
            seen_.started.push_back(id);
        else
            seen_.failed[id] = why_not == asio::error::operation_aborted ? errc::cancelled : why_not;
        at(id).held = std::move(p);
    }

    std::deque<task> tasks_;
    history seen_;
};

void compare(subject& real, const model& plain) {
    const history& seen = real.seen();
    BOOST_TEST_REQUIRE(seen.started == plain.seen.started, boost::test_tools::per_element());
    BOOST_REQUIRE(seen.failed == plain.seen.failed);
    const auto counters = [](const sluice::statistics& s, std::size_t active, std::size_t queued) {
        return std::vector<std::uint64_t>{active,     queued,    s.submitted, s.completed,
                                          s.rejected, s.evicted, s.expired,   s.cancelled};
    };
    const sluice::statistics s = real.limiter.stats();
    BOOST_TEST_REQUIRE(counters(s, s.active, s.queued) == counters(plain.stats, plain.active.size(), plain.queued()),
                       boost::test_tools::per_element());
}

sluice::statistics run_trial(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](auto n) { return static_cast<int>(random() % static_cast<unsigned>(n)); };
    const settings s{.limit = 1 + below(4),
                     .capacity = 1 + below(10),
                     .limit_per_key = below(2) ? no_limit : 1 + below(2),
                     .queue_per_key = below(2) ? no_limit : below(4),
                     .period = below(2) ? 0 : 2 + 2 * below(4),
                     .burst = 1 + below(3),
                     .evicts = below(2) == 0};
    model plain(s);
    subject real(s);
    // A permit begins as it gets its slot and a task when the executor runs it, so a trial keeps to one of the two
    // unless slots are granted one at a time.
    const bool mixes = s.period > 0 && s.burst == 1;
    const bool prefers_permits = below(2) == 0;
    int next_id = 0;
    for (int step = 0; step < 150; ++step) {
        BOOST_TEST_INFO_SCOPE("seed " << seed << ", step " << step);
        if (const int choice = below(20); choice < 10) {
            const std::string key(static_cast<std::size_t>(below(4)), 'k');
            const int within = below(3) == 0 ? 1 + 2 * below(6) : no_limit + 1;
            const sluice::task_options options{
                .start_within = within * 1ms, .key = key.empty() ? std::nullopt : std::optional<std::string_view>(key)};
            const bool may_wait = choice > 0;
            const bool is_permit = !may_wait || (mixes ? below(2) == 0 : prefers_permits);
            plain.offer(next_id, key, within, may_wait, !is_permit);
            const auto how = !may_wait ? &subject::try_acquire : is_permit ? &subject::acquire : &subject::submit;
            (real.*how)(next_id++, options);
        } else if (choice < 14 && !plain.active.empty()) {
            const int id = plain.active[static_cast<std::size_t>(below(plain.active.size()))].id;
            plain.end(id);
            real.end(id);
        } else if (const int id = next_id - 1 - below(4); choice == 14 && plain.is_waiting(id)) {
            plain.cancel(id);
            real.cancel(id);
        } else if (choice == 15) {
            const int limit = 1 + below(4);
            plain.set_limit(limit);
            real.limiter.set_limit(limit);
        } else {
            for (int ticks = 2 + 2 * below(2); ticks > 0; --ticks) {
                plain.tick();
                real.advance(1ms);
            }
        }
        real.poll();
        compare(real, plain);
    }
    return plain.stats;
}

BOOST_AUTO_TEST_CASE(a_limiter_does_what_the_model_does) {
    unsigned with_every_outcome = 0;
    for (unsigned seed = 1; seed <= 100; ++seed) {
        const sluice::statistics s = run_trial(seed);
        with_every_outcome += std::min({s.completed, s.rejected, s.evicted, s.expired, s.cancelled}) > 0;
    }
    BOOST_TEST(with_every_outcome >= 5U);
}

BOOST_AUTO_TEST_SUITE_END()
