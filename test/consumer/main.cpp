// Crosses the library's boundary in each way that a wrong set of exports would break.

#include <sluice/sluice.hpp>

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>

#include <iostream>

int main() {
    namespace asio = boost::asio;
    using namespace std::chrono_literals;

    sluice::thread_pool pool(2);
    asio::steady_timer timer(asio::make_strand(pool), 1ms);
    timer.async_wait(asio::use_future).get();

    auto service = sluice::make_scheduled_thread_pool(1);
    const int answer = service.schedule(1ms, [] { return 42; }).get();
    service.shutdown();
    try {
        asio::post(service, [] {});
    } catch (const sluice::rejected_error& e) {
        if (e.code() == sluice::errc::shut_down)
            std::cout << "sluice " << SLUICE_VERSION << " says " << answer << '\n';
    }
    pool.join();
}
