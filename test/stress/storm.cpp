// storm [SEED [SECONDS]]: rounds of random operations from several threads on a randomly configured service. After
// each round it checks that every task had exactly one outcome, that its captures are gone and that the counters agree.
//
// The seed fixes the configuration and each thread's operations. The interleaving is the scheduler's.

#include "actor.hpp"

#include <csignal>
#include <cstdlib>
#include <iostream>

namespace storm {
namespace {

sluice::options random_options(dice& d, ledger& book) {
    using sluice::queue;
    namespace reject = sluice::reject;
    const int capacity = d.one_of({1, 3, 50, 5000});
    const auto own_handler = [](sluice::task t, sluice::executor_service& s, boost::system::error_code) {
        if (auto victim = s.evict_oldest())
            (*victim)();
        else
            t = {};
    };
    sluice::options o{
        .core_threads = d.below(4),
        .max_threads = 3 + d.below(3),
        .keep_alive = d.one_of({1us, 200us, 1'000'000us}),
        .allow_core_timeout = d.chance(25),
        .growth = d.chance(25) ? sluice::growth::threads_first : sluice::growth::queue_first,
        .queue = d.one_of({queue::unbounded(), queue::bounded(capacity), queue::handoff(), queue::lockfree(capacity),
                           queue::priority(capacity),
                           queue::custom(test::newest_first{static_cast<std::size_t>(capacity)})}),
        .on_reject = d.one_of<sluice::rejection_handler>({reject::abort, reject::discard, reject::discard_oldest,
                                                          reject::caller_runs, reject::block_for(100us), own_handler}),
        .on_error = [](const std::exception_ptr&) {},
        .on_terminated = [&book] { ++book.terminations; },
        .max_waiters = d.below(8),
        .timings = d.chance(25)};
    if (d.chance(25)) {
        o.before_task = [&book](std::string_view) { ++book.open_hooks; };
        o.after_task = [&book](std::string_view, const std::exception_ptr&) { --book.open_hooks; };
    }
    if (d.chance(15)) {
        o.thread_factory = [calls = std::make_shared<std::atomic<int>>(0)](const std::string&,
                                                                           std::function<void()> body) {
            return ++*calls % 3 == 2 ? std::thread() : std::thread(std::move(body));
        };
    }
    return o;
}

// Returns the number of tasks.
std::uint64_t round(std::uint64_t seed) {
    dice d(seed);
    ledger book;
    {
        sluice::thread_pool pool(1 + d.below(3), "storm", [](const std::exception_ptr&) {});
        std::list<actor> actors;
        std::optional<sluice::scheduled_executor_service> service(std::in_place, random_options(d, book));
        for (int n = 1 + d.below(3); n > 0; --n)
            actors.emplace_back(d.next(), book, *service, pool);
        {
            std::vector<std::jthread> threads;
            const int steps = d.one_of({20, 300, 1500});
            for (actor& a : actors)
                threads.emplace_back([&a, steps] { a.play(steps); });
        }
        if (d.chance(70)) { // else the destructor does it
            d.chance(50) ? service->shutdown() : void(service->shutdown_now());
            service->await_termination();
            for (actor& a : actors)
                a.settle();
            test::await([&] { return test::adds_up(service->stats()); }); // the alarm thread may be counting one
            const sluice::statistics s = service->stats();
            require(s.queued == 0 && s.active == 0 && s.threads == 0, "a terminated service is empty");
        }
        pool.wait_idle(); // the tasks that were handed back run there, and some refer to the service
        service.reset();
        pool.join();
        for (actor& a : actors)
            a.settle();
        test::await([&] { return book.pending_handlers == 0; });
    }
    require(book.alive == 0, "captures are released");
    require(book.terminations == 1 && book.open_hooks == 0, "hooks come in pairs");
    require(book.must_run == 0, "what cannot be refused has run");
    return book.tasks;
}

} // namespace
} // namespace storm

int main(int argc, char** argv) {
    const std::uint64_t first = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1;
    const std::chrono::seconds length(argc > 2 ? std::atoi(argv[2]) : 10);
    std::signal(SIGALRM, [](int) { storm::require(false, "a round ends within a minute"); });
    std::signal(SIGABRT, [](int) { storm::require(false, "nothing aborts"); });
    std::signal(SIGSEGV, [](int) { storm::require(false, "nothing crashes"); });
    std::uint64_t tasks = 0;
    const auto end = std::chrono::steady_clock::now() + length;
    storm::current_seed = first;
    do {
        alarm(60);
        tasks += storm::round(storm::current_seed);
        ++storm::current_seed;
    } while (std::chrono::steady_clock::now() < end);
    std::cout << "PASS storm: seeds " << first << " to " << storm::current_seed - 1 << ", " << tasks
              << " tasks, no fault\n";
}
