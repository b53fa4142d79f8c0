// Crosses the library's boundary in each way that a wrong set of exports would break, and takes the routes through Asio
// that differ between its versions. With an argument, it prints the metrics of loops that have awkward names instead.

#include <sluice/sluice.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>

#include <iostream>

namespace asio = boost::asio;
using namespace std::chrono_literals;

namespace {

void print_metrics() {
    sluice::thread_pool pool(1, "a \"pool\"");
    sluice::loop_monitor monitor;
    for (const std::string& name :
         {std::string(), std::string(1, '\0'), std::string("a\"b\\c\nd\r\t} 1 #"), std::string("\\"),
          std::string("caf\xc3\xa9"), std::string("\xfe"), std::string("\xff")})
        monitor.watch(name, pool);
    std::cout << sluice::prometheus_text(pool, monitor);
}

// Accepts a socket into a service that refuses all tasks, and writes to it. A lost completion is a broken promise.
void write_on(sluice::executor_service& service) {
    using asio::ip::tcp;
    tcp::acceptor acceptor(service, {asio::ip::address_v4::loopback(), 0});
    tcp::socket client(service);
    client.connect(acceptor.local_endpoint());
    tcp::socket peer = acceptor.async_accept(service, asio::use_future).get();

    std::promise<void> promise;
    std::future<void> written = promise.get_future();
    auto on_written = [promise = std::move(promise)](auto...) mutable { promise.set_value(); };
#if BOOST_VERSION >= 108200
    peer.async_write_some(asio::buffer("x"),
                          asio::bind_immediate_executor(service.get_executor(), std::move(on_written)));
#else
    peer.async_write_some(asio::buffer("x"), std::move(on_written));
#endif
    written.get();
}

} // namespace

int main(int argc, char**) {
    if (argc > 1) {
        print_metrics();
        return 0;
    }

    sluice::thread_pool pool(2);
    asio::steady_timer timer(asio::make_strand(pool), 1ms);
    timer.async_wait(asio::use_future).get();

    auto service = sluice::make_scheduled_thread_pool(1);
    const int answer = service.schedule(1ms, [] { return 42; }).get();
    const auto guard = asio::make_work_guard(service);
    service.shutdown();
    write_on(service);
    try {
        asio::post(service, [] {});
    } catch (const sluice::rejected_error& e) {
        if (e.code() == sluice::errc::shut_down)
            std::cout << "sluice " << SLUICE_VERSION << " on Boost " << BOOST_VERSION << " says " << answer << '\n';
    }
    pool.join();
}
