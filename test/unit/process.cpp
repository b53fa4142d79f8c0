// What Sluice does to the process as a whole: its helper threads, forks, signals and descriptors, and the objects of
// Asio's that the program and the shared library both use.

#include "support/coroutines.hpp"
#include "support/hosts.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>

#ifdef SLUICE_POSIX
#include <csignal>

#include <fcntl.h>
#include <sys/wait.h>
#endif

using namespace test;
using asio::ip::tcp;
using sluice::limiter;

BOOST_AUTO_TEST_SUITE(process)

std::ptrdiff_t alarm_threads() {
    return std::ranges::count(thread_names(), "sluice-alarms");
}

// A thread that has to wait for a CPU looks just like one whose alarm is slow.
BOOST_AUTO_TEST_CASE(slow_alarms_start_only_a_few_threads) {
    sluice::executor_service s({.core_threads = 1});
    const blocker hold;
    hold.occupy(s);
    std::atomic<int> left{200};
    for (int i = left; i > 0; --i)
        s.execute({.start_within = 50ms},
                  [slow = on_destruction([&] { std::this_thread::sleep_for(2ms), --left; })] {});
    std::ptrdiff_t most = 0;
    await([&] { return most = std::max(most, alarm_threads()), left == 0; });
    BOOST_TEST(most <= 8);
}

BOOST_AUTO_TEST_CASE(a_crowd_of_stuck_alarms_holds_up_no_other_for_long) {
    sluice::executor_service s({.core_threads = 1});
    const blocker hold, destructors;
    hold.occupy(s);
    std::vector<std::jthread> submitters; // a task that is overdue within the call is destroyed there
    submitters.reserve(20);
    for (int i = 0; i < 20; ++i)
        submitters.emplace_back(
            [&] { s.execute({.start_within = 20ms}, [slow = on_destruction(destructors.task(true))] {}); });
    destructors.await_started(20);
    CHECK_ERRC(s.submit({.start_within = 5ms}, nothing).get(), errc::expired);
    destructors.release();
}

#ifdef SLUICE_POSIX // signal masks and fork() are POSIX's
BOOST_AUTO_TEST_CASE(a_helper_thread_blocks_every_signal_but_faults) {
    sluice::promise<sigset_t> mask;
    const auto note_mask = [&](std::string_view) {
        sigset_t blocked;
        pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
        mask.set_value(blocked);
    };
    const sluice::future<sigset_t> noted = mask.get_future();
    sluice::executor_service s({.slow_task_after = 1ms, .on_slow_task = note_mask});
    s.execute([&] { noted.wait(); });
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
        BOOST_TEST(sigismember(&noted.get(), fault) == 0);
    for (const int other : {SIGINT, SIGTERM, SIGUSR1})
        BOOST_TEST(sigismember(&noted.get(), other) == 1);
}

// ThreadSanitizer starts no thread in the child of a process that has ever had several.
#ifndef SLUICE_THREAD_SANITIZER
BOOST_AUTO_TEST_CASE(a_limiters_deadlines_survive_a_fork) {
    asio::io_context io;
    limiter l(io);
    const sluice::permit held = l.try_acquire();
    const sluice::future<void> before = l.submit({.start_within = 100ms}, nothing);
    const auto both_expire = [&] {
        const sluice::future<void> after = l.submit({.start_within = 1ms}, nothing);
        return before.wait_for(1min) && after.wait_for(1min);
    };
    io.notify_fork(asio::io_context::fork_prepare);
    const pid_t child = fork();
    io.notify_fork(child == 0 ? asio::io_context::fork_child : asio::io_context::fork_parent);
    if (child == 0)
        _exit(both_expire() ? 0 : 1);
    BOOST_TEST(both_expire());
    int status = -1;
    waitpid(child, &status, 0);
    BOOST_TEST(status == 0);
}
#endif

bool is_inherited(tcp::socket& s) {
    return fcntl(s.native_handle(), F_GETFD) != FD_CLOEXEC;
}
#else
bool is_inherited(tcp::socket& s) {
    DWORD flags = HANDLE_FLAG_INHERIT;
    GetHandleInformation(reinterpret_cast<HANDLE>(static_cast<SOCKET>(s.native_handle())), &flags);
    return (flags & HANDLE_FLAG_INHERIT) != 0;
}
#endif

BOOST_AUTO_TEST_CASE(no_other_program_inherits_a_connection) {
    asio::io_context io;
    tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
    tcp::socket client(io);
    client.connect(acceptor.local_endpoint());
    limiter sessions(io);
    bool inherited = true;
    const auto session = [&](tcp::socket s, sluice::permit) { inherited = is_inherited(s), sessions.shutdown(); };
    sluice::async_serve(acceptor, sessions, session, asio::detached);
    io.run();
    BOOST_TEST(!inherited);
}

// A const capture is copied where another is moved, so Asio still has a copy when it passes the handler on.
BOOST_AUTO_TEST_CASE(a_completion_may_hold_the_last_reference_to_its_pool) {
    struct owner {
        std::shared_ptr<void> note;
        std::optional<sluice::thread_pool> pool = {};
        std::optional<sluice::executor_service> service = {};
        std::optional<asio::steady_timer> timer = {};
    };
    int completions = 0;
    for (int round = 0; round < 100; ++round) {
        event is_alone, is_gone;
        {
            const auto self = std::make_shared<owner>();
            self->note = on_destruction([&] { is_gone.set(); });
            if (round % 2 == 0)
                self->timer.emplace(self->pool.emplace(2, "owned"), 1ms);
            else
                self->timer.emplace(self->service.emplace(sluice::options{.name = "owned", .core_threads = 2}), 1ms);
            self->timer->async_wait([self, &is_alone, &completions](error_code) { is_alone.wait(), ++completions; });
        }
        is_alone.set();
        is_gone.wait();
    }
    BOOST_TEST(completions == 100);
    await([] {
        return std::ranges::none_of(thread_names(), [](const auto& name) { return name.starts_with("owned"); });
    });
}

// Each side has its own copy of Asio's code, and so sleeps on its mutexes in its own way unless they share the statics.
BOOST_AUTO_TEST_CASE(the_program_and_the_library_contend_for_asios_locks) {
#ifdef SLUICE_WINDOWS
    static constexpr int rounds = 100; // each takes a tick of the system's timer
#else
    static constexpr int rounds = 2000;
#endif
    for (const host::kind k : host::all) {
        const host loop(k);
        const auto strand = asio::make_strand(loop.executor);
        sluice::scheduler scheduler(strand);
        limiter l(strand);
        std::atomic<int> done{0};
        const auto repeat = [&done](const std::function<void()>& step) {
            return [&done, step] {
                for (int i = 0; i < rounds; ++i, ++done)
                    step();
            };
        };
        race(repeat([&] { scheduler.schedule(1us, nothing).get(); }), repeat([&] { l.submit(nothing).get(); }),
             repeat([&] { asio::steady_timer(strand, 1us).async_wait(asio::use_future).wait(); }),
             repeat([&] { asio::post(strand, asio::use_future).wait(); }));
        BOOST_TEST(done == 4 * rounds);
    }
}

#if BOOST_VERSION >= 108700
BOOST_AUTO_TEST_CASE(a_pool_works_under_asios_run_time_settings) {
    for (const char* setting :
         {"scheduler.wait_usec=0", "scheduler.wait_usec=100", "scheduler.task_usec=0", "scheduler.concurrency_hint=1",
          "scheduler.locking_spin_count=100", "reactor.use_timerfd=0", "reactor.use_eventfd=0",
          "reactor.preallocated_io_objects=4", "resolver.threads=2"}) {
        BOOST_TEST_INFO_SCOPE(setting);
        sluice::thread_pool pool(2, asio::config_from_string(setting));
        pool.wait_idle();
        tcp::resolver resolver(pool);
        const auto numeric = tcp::resolver::numeric_host | tcp::resolver::numeric_service;
        BOOST_TEST(resolver.async_resolve("127.0.0.1", "80", numeric, asio::use_future).get().size() == 1U);
        asio::steady_timer timer(pool, 1ms);
        BOOST_CHECK_NO_THROW(timer.async_wait(asio::use_future).get());
        pool.join();
    }
}
#endif

BOOST_AUTO_TEST_SUITE_END()
