// storm [SEED [SECONDS]]
// storm SEED --tasks COUNT
//
// Rounds of random operations from several threads, on a service of a random kind with random settings and injected
// faults. After each round it checks that every task had exactly one outcome, that its captures are gone and that the
// counters agree with what ran. Meanwhile it reads the counters, drains the service, and destroys contexts that have
// work under way. At least half of the tasks are coroutines, permits and links between futures. The second form goes on
// until COUNT tasks have been made.
//
// The seed fixes the settings and each thread's operations. The interleaving is the scheduler's.

#include "actor.hpp"

#include <csignal>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <numeric>

void* operator new(std::size_t size) {
    const bool fails = storm::allocations_left >= 0 && storm::allocations_left-- == 0;
    void* const p = fails ? nullptr : std::malloc(size);
    return p ? p : throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* p) noexcept {
    std::free(p);
}

[[gnu::noinline]] void operator delete(void* p, std::size_t) noexcept {
    std::free(p);
}

namespace storm {
namespace {

using std::chrono::steady_clock;

struct totals {
    void print() const {
        const auto row = [](std::string_view name, std::uint64_t n) {
            std::cout << "  " << std::left << std::setw(30) << name << std::right << std::setw(12) << n << '\n';
        };
        std::cout << "Made, by kind:\n";
        for (std::size_t k = 0; k < by_kind.size(); ++k)
            row(kind_names[k], by_kind[k]);
        std::cout << "Run, by service:\n";
        for (const auto& [name, n] : by_service)
            row(name, n);
    }

    std::uint64_t made() const { return std::accumulate(by_kind.begin(), by_kind.end(), std::uint64_t{0}); }

    // The share of the kinds whose paths are long.
    double intricate_share() const {
        std::uint64_t n = 0;
        for (const kind k : {kind::coroutine, kind::permit, kind::link})
            n += by_kind[static_cast<std::size_t>(k)];
        return static_cast<double>(n) / static_cast<double>(made());
    }

    std::array<std::uint64_t, kind_names.size()> by_kind{};
    std::map<std::string_view, std::uint64_t> by_service;
    std::uint64_t ran = 0;
    std::uint64_t faults = 0;
};

void terminate(dice& d, sluice::task_service& tasks) {
    try {
        const int how = d.below(5);
        how < 2 ? tasks.join() : how < 4 ? tasks.shutdown() : void(tasks.shutdown_now());
    } catch (const sluice::rejected_error& e) {
        require(e.code() == sluice::errc::thread_start_failed, "join() fails only for want of a thread");
        tasks.shutdown();
    }
    tasks.await_termination();
}

// For a service that has terminated.
void check_counters(const subject& s, const ledger& book, steady_clock::duration age) {
    test::await([&] { return test::adds_up(s.tasks().stats()); }); // the alarm thread may be counting one
    const sluice::statistics stats = s.tasks().stats();
    require_at_most(stats.queued, 0, "a terminated service has nothing queued");
    require_at_most(stats.active, 0, "a terminated service has nothing active");
    require_at_most(stats.threads, 0, "a terminated service has no thread");
    require_at_most(stats.largest_threads, subject::most_threads, "the maximum size holds");
    require_at_most(stats.failed, stats.completed, "only a completed task has failed");
    require_at_most(stats.timed_out, stats.completed, "only a completed task has timed out");
    const std::uint64_t counted = stats.completed + stats.caller_ran;
    require_at_most(book.ran_in_service, counted, "what ran is counted as run");
    require_at_most(counted, book.ran_in_service + book.may_count_unrun, "what is counted as run has run");
    if (s.has_rate) {
        const auto allowed = subject::rate_burst + subject::starts_per_ms * (age / 1ms + 1);
        require_at_most(counted, static_cast<std::uint64_t>(allowed), "the rate holds");
    }
}

void round(std::uint64_t seed, totals& sum) {
    const steady_clock::time_point start = steady_clock::now();
    dice d(seed);
    ledger book;
    std::list<actor> actors;
    const sluice::order order = d.one_of({sluice::order::fifo, sluice::order::any});
    {
        sluice::thread_pool pool({.threads = 1 + d.below(3), .order = order, .on_error = expect_injected});
        subject s(d, book);
        for (int id = 1 + d.below(3); id > 0; --id)
            actors.emplace_back(d.next(), id, book, s, pool);
        {
            std::vector<std::jthread> threads;
            const int steps = d.one_of({20, 300, 1000});
            for (actor& a : actors)
                threads.emplace_back([&a, steps] { a.play(steps); });
        }
        const auto count_bursts = [&] {
            for (actor& a : actors)
                a.sent_burst()->count_service_runs(book);
        };
        if (s.is_awaited) {
            terminate(d, s.tasks());
            for (actor& a : actors)
                a.check_futures();
            count_bursts();
            check_counters(s, book, steady_clock::now() - start);
        }
        pool.wait_idle(); // the tasks that were handed back run there, and some refer to the service
        s.destroy();
        for (actor& a : actors)
            a.check_futures();
        test::await([&] { return book.pending_handlers == 0; });
        s.join_host();
        pool.join();
        count_bursts();
        require(book.terminations == (s.service ? 1 : 0), "on_terminated is called once");
        sum.by_service[service_names[s.shape]] += book.ran_in_service;
        sum.by_service[order == sluice::order::fifo ? "thread_pool, order::fifo" : "thread_pool, order::any"] +=
            pool.stats().completed;
    }
    test::await([&] { return book.alive == 0; }); // the alarm thread may be destroying the captures of an expired task
    for (actor& a : actors)
        a.sent_burst()->check(book);
    require(book.open_hooks == 0, "hooks come in pairs");
    require(book.must_run == 0, "what cannot be refused has run");
    for (std::size_t k = 0; k < sum.by_kind.size(); ++k)
        sum.by_kind[k] += book.made[k];
    sum.ran += book.ran;
    sum.faults += book.faults;
}

} // namespace
} // namespace storm

int main(int argc, char** argv) {
    const bool is_by_count = argc == 4 && argv[2] == std::string_view("--tasks");
    if (argc > 3 && !is_by_count) {
        std::cerr << "usage: storm [SEED [SECONDS | --tasks COUNT]]\n";
        return 2;
    }
    const std::uint64_t first = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1;
    const std::uint64_t amount = argc > 2 ? std::strtoull(argv[argc - 1], nullptr, 10) : 10;
    std::signal(SIGABRT, [](int) { storm::require(false, "nothing aborts"); });
    std::signal(SIGSEGV, [](int) { storm::require(false, "nothing crashes"); });
    storm::totals sum;
    const auto start = std::chrono::steady_clock::now();
    const auto seconds = [start] {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    storm::current_seed = first;
    do {
        test::set_time_limit(60, [] { storm::require(false, "a round ends within a minute"); });
        storm::round(storm::current_seed, sum);
        ++storm::current_seed;
    } while (is_by_count ? sum.made() < amount : seconds() < static_cast<double>(amount));
    if (storm::current_seed - first >= 100) // a few rounds may have any mix
        storm::require(sum.intricate_share() >= 0.5, "half of the tasks are coroutines, permits and links");
    if (is_by_count)
        sum.print();
    std::cout << "PASS storm: seeds " << first << " to " << storm::current_seed - 1 << ", " << sum.made()
              << " tasks of which " << sum.ran << " ran, " << std::fixed << std::setprecision(1)
              << 100 * sum.intricate_share() << "% coroutines, permits and links, " << sum.faults
              << " injected faults, " << seconds() << " s\n";
}
