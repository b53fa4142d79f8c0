// fatal CASE: programs that must end badly, and say why. support/check_fatal checks how.

#include "support/instruments.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/post.hpp>

#include <map>

using namespace test;

namespace {

void throw_on_a_pool_without_on_error() {
    sluice::thread_pool pool(1);
    asio::post(pool, explode);
    pool.join();
}

void destroy_in_a_strand() {
    auto pool = std::make_unique<sluice::thread_pool>(1);
    event posted;
    asio::post(asio::make_strand(*pool), [&] { posted.wait(), pool.reset(); });
    posted.set();
    std::this_thread::sleep_for(1min);
}

void destroy_in_on_terminated() {
    std::unique_ptr<sluice::executor_service> s;
    s = std::make_unique<sluice::executor_service>(sluice::options{.on_terminated = [&] { s.reset(); }});
    s->shutdown();
}

// Two tasks that run at once, with nothing to order their writes.
void race_on_lockfree() {
    static int shared = 0;
    std::atomic<int> stage{0};
    sluice::executor_service s({.core_threads = 2, .queue = sluice::queue::lockfree(8)});
    s.prestart_all_core_threads();
    const auto meet = [&](int n) {
        stage.fetch_add(1, std::memory_order_relaxed);
        await([&] { return stage.load(std::memory_order_relaxed) >= n; });
    };
    s.execute([&] { meet(2), ++shared, meet(4), meet(6); });
    s.execute([&] { meet(2), meet(4), ++shared, meet(6); });
}

} // namespace

int main(int argc, char** argv) {
    const std::map<std::string, void (*)()> cases = {{"throw", throw_on_a_pool_without_on_error},
                                                     {"strand", destroy_in_a_strand},
                                                     {"hook", destroy_in_on_terminated},
                                                     {"race", race_on_lockfree}};
    cases.at(argc == 2 ? argv[1] : "")();
}
