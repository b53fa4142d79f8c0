#pragma once

// Plays a scenario against real limiters, in virtual time. Each call to the backend holds a permit.

#include "support/load_scenarios.hpp"

#include <sluice/limiter.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <unordered_map>

namespace simulation {

struct ended_call {
    nanoseconds held;
    std::size_t under_way; // itself included
    bool timed_out;
    nanoseconds now;
};

// Sets a limiter's limit from outside: it is shown each call, and returns the new limit. Each limiter has a copy.
using outside_rule = std::function<std::size_t(const ended_call&)>;

struct phase_result {
    double goodput;      // calls answered in time, as a share of those that could have been
    double latency;      // time in the backend, as a multiple of the unloaded time
    std::size_t refused; // calls that got no permit
    std::size_t limit;   // of the first limiter, at the end
};

class player {
public:
    player(scenario s, std::uint64_t seed, sluice::limiter_options settings, const outside_rule& rule = {})
        : scenario_(std::move(s)), random_(seed), backend_(scenario_.when_crowded) {
        settings.queue = sluice::queue::bounded(1000);
        for (std::size_t i = 0; i < scenario_.limiters; ++i)
            callers_.emplace_back(io_, settings, clock_, rule);
    }

    // May be called once.
    std::vector<phase_result> play() {
        std::vector<phase_result> results;
        for (std::size_t i = 0; i < scenario_.clients; ++i)
            offer();
        for (const phase& p : scenario_.phases)
            results.push_back(play(p));
        return results;
    }

private:
    struct caller {
        caller(boost::asio::io_context& io, const sluice::limiter_options& settings, sluice::manual_clock& clock,
               outside_rule r)
            : limiter(io, settings, clock), rule(std::move(r)) {}

        sluice::limiter limiter;
        outside_rule rule;
        std::size_t under_way = 0;
    };

    struct open_call {
        sluice::permit permit;
        caller* from;
        nanoseconds began_at;
    };

    struct event {
        nanoseconds at;
        bool is_timeout; // or else the backend's answer
        backend::call call;

        // A call that is answered just at its deadline has timed out.
        friend bool operator>(const event& a, const event& b) {
            return std::tuple(a.at, !a.is_timeout, a.call.id) > std::tuple(b.at, !b.is_timeout, b.call.id);
        }
    };

    struct totals {
        std::size_t offered = 0;
        std::size_t refused = 0;
        std::size_t answered = 0;
        nanoseconds in_backend{}; // these two include the calls that were abandoned
        nanoseconds work{};
    };

    phase_result play(const phase& p) {
        const nanoseconds end = now_ + p.length;
        const auto next_arrival = [&] {
            return p.arrivals > 0 ? now_ + scaled(1s, random_.exponential() / p.arrivals) : end;
        };
        totals_ = {};
        mean_call_ = p.call;
        backend_.set_servers(p.servers);
        for (nanoseconds arrival = next_arrival();;) {
            io_.poll();
            while (const auto next = backend_.start_next())
                events_.push({now_ + next->takes, false, next->served});

            move_to(std::min({arrival, end, events_.empty() ? end : events_.top().at}));
            if (now_ == end)
                return result_of(p);
            if (now_ == arrival) {
                offer();
                arrival = next_arrival();
            } else {
                take_event();
            }
        }
    }

    void move_to(nanoseconds time) {
        clock_.advance(time - now_);
        now_ = time;
    }

    std::size_t callers_started() const {
        if (scenario_.stagger == 0ns)
            return callers_.size();
        return std::min(callers_.size(), 1 + static_cast<std::size_t>(now_ / scenario_.stagger));
    }

    void offer() {
        caller& from = callers_[static_cast<std::size_t>(random_.uniform() * static_cast<double>(callers_started()))];
        ++totals_.offered;
        from.limiter.async_acquire({.start_within = scenario_.start_within, .timeout = scenario_.timeout},
                                   [this, &from, offered_at = now_](boost::system::error_code ec, sluice::permit p) {
                                       if (!ec)
                                           return begin({std::move(p), &from, now_}, offered_at);
                                       ++totals_.refused;
                                       continue_loop();
                                   });
    }

    void continue_loop() {
        if (scenario_.clients > 0)
            offer();
    }

    void begin(open_call c, nanoseconds offered_at) {
        const backend::call sent{next_id_++, now_, draw_time(mean_call_, scenario_.times, random_)};
        ++c.from->under_way;
        open_.emplace(sent.id, std::move(c));
        if (random_.uniform() >= scenario_.lost_share)
            backend_.accept(sent);
        if (scenario_.timeout != sluice::duration::never())
            events_.push({std::max(now_, offered_at + scenario_.timeout), true, sent});
    }

    void take_event() {
        const event e = events_.top();
        events_.pop();
        if (!e.is_timeout) {
            backend_.finish();
            totals_.in_backend += now_ - e.call.arrived_at;
            totals_.work += e.call.work;
        }
        if (auto found = open_.extract(e.call.id))
            end(found.mapped(), e.is_timeout);
    }

    void end(open_call& c, bool timed_out) {
        caller& from = *c.from;
        totals_.answered += timed_out ? 0 : 1;
        if (from.rule) {
            const std::size_t limit = from.rule({now_ - c.began_at, from.under_way, timed_out, now_});
            if (limit != from.limiter.limit())
                from.limiter.set_limit(limit);
        }
        --from.under_way;
        c.permit.release();
        continue_loop();
    }

    phase_result result_of(const phase& p) const {
        const double most = capacity(p.servers, p.call) * std::chrono::duration<double>(p.length).count();
        const double possible = scenario_.clients > 0 ? most : std::min(most, static_cast<double>(totals_.offered));
        return {.goodput = static_cast<double>(totals_.answered) / possible,
                .latency = static_cast<double>(totals_.in_backend.count()) /
                           static_cast<double>(std::max(totals_.work, 1ns).count()),
                .refused = totals_.refused,
                .limit = callers_.front().limiter.limit()};
    }

    scenario scenario_;
    random_source random_;
    backend backend_;
    boost::asio::io_context io_{1};
    boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keep_running_{io_.get_executor()};
    sluice::manual_clock clock_;
    std::deque<caller> callers_;
    std::unordered_map<std::uint64_t, open_call> open_;
    std::priority_queue<event, std::vector<event>, std::greater<>> events_;
    totals totals_;
    nanoseconds now_{};
    nanoseconds mean_call_{};
    std::uint64_t next_id_ = 0;
};

// The lowest goodput and the highest latency of what it has been shown.
struct worst_case {
    void add(const std::vector<phase_result>& results) {
        for (const phase_result& r : results) {
            goodput = std::min(goodput, r.goodput);
            latency = std::max(latency, r.latency);
        }
    }

    double goodput = 1;
    double latency = 1;
};

} // namespace simulation
