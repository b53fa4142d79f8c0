// Results do not dangle, and are moved out only once.

#include "support/polled_loop.hpp"
#include "support/support.hpp"

#include <sluice/sluice.hpp>

#include <map>

using namespace test;

BOOST_FIXTURE_TEST_SUITE(future_values, polled_loop)

template <class T>
sluice::future<T> ready(T value) {
    sluice::promise<T> p;
    p.set_value(std::move(value));
    return p.get_future();
}

const std::string text(100, 'x');
using owner = std::unique_ptr<int>;

BOOST_AUTO_TEST_CASE(a_temporary_shared_future_gives_a_copy) {
    sluice::executor_service s;
    sluice::completion_service<std::string> finished(s);
    const auto kept = finished.submit([] { return text; });
    static_assert(std::is_same_v<decltype(finished.take().get()), std::string>);
    static_assert(std::is_same_v<decltype(finished.take().get(1s)), std::string>);
    static_assert(std::is_same_v<decltype(kept.get()), std::string&>);
    BOOST_TEST(finished.take().get() == text);
    BOOST_TEST(kept.get() == text);

    int n = 0;
    BOOST_TEST(&s.submit([&]() -> int& { return n; }).share().get() == &n);
}

BOOST_AUTO_TEST_CASE(or_moves_out_a_value_that_cannot_be_copied) {
    const auto shared = ready(std::make_unique<int>(7)).share();
    BOOST_TEST(*sluice::shared_future(shared).get() == 7);
    BOOST_CHECK_THROW(shared.get(), std::future_error);

    using claims_to_be_copyable = std::map<int, std::vector<std::optional<owner>>>;
    claims_to_be_copyable owners;
    owners[1].emplace_back();
    const claims_to_be_copyable moved_out = ready(std::move(owners)).share().get();
    BOOST_TEST(moved_out.size() == 1U);
}

// NOLINTBEGIN(bugprone-use-after-move)
BOOST_AUTO_TEST_CASE(a_value_is_moved_out_once) {
    const std::function<void(sluice::future<std::string>&)> reads[] = {
        [](auto& f) { f.get(); },
        [](auto& f) { std::move(f).get(); },
        [](auto& f) { std::move(f).get(1s); },
        [](auto& f) { f.share().get(); },
        [](auto& f) { sluice::when_all(std::move(f)).get(); },
        [&](auto& f) {
            const auto next = std::move(f).then(io, [](const std::string&) {});
            poll();
            next.get();
        }};
    for (const auto& read : reads) {
        sluice::future<std::string> f = ready(text);
        BOOST_TEST(std::move(f).get() == text);
        BOOST_TEST(f.is_done());
        BOOST_CHECK_EXCEPTION(read(f), std::future_error, mentions("moved out"));
    }
}
// NOLINTEND(bugprone-use-after-move)

BOOST_AUTO_TEST_CASE(then_unwraps_every_kind_of_future) {
    sluice::scheduler scheduler(clock);
    sluice::shared_future<std::string> shared = scheduler.schedule(2s, [] { return text; }).share();
    const auto later = [&](const auto&) { return scheduler.schedule(1s, [] { return text; }); };
    const sluice::future<std::string> results[] = {ready(1).then(io, later),
                                                   ready(1).then(io, [&](int) { return shared; }),
                                                   ready(1).then(
                                                       io, [&](int) -> const auto& { return shared; }),
                                                   sluice::promise<std::string>().get_future().recover(io, later)};
    const sluice::future<std::string> cancelled = ready(1).then(io, [&](int) { return shared; });
    const sluice::future<owner> moved =
        ready(1).then(io, [](int n) { return ready(std::make_unique<int>(n)).share(); });
    poll();
    cancelled.cancel();
    advance(2s);
    for (const sluice::future<std::string>& f : results)
        BOOST_TEST(f.get() == text);
    BOOST_TEST(shared.get() == text);
    BOOST_TEST(*moved.get() == 1);
}

BOOST_AUTO_TEST_CASE(carry_refuses_a_null_function) {
    int (*const no_getter)() = nullptr;
    CHECK_INVALID(sluice::carry(no_getter, [](int) {}), "empty");
    CHECK_INVALID(sluice::carry([] { return 1; }, std::function<void(int)>()), "empty");
}

BOOST_AUTO_TEST_SUITE_END()
