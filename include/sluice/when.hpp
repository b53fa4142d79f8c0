#pragma once

/// \file
/// One future made of several: when_all() and when_any().
///
/// Both consume their futures, and cancelling the result cancels those. Once the result is decided, the futures that
/// are left are cancelled, and their bodies are *not* waited for. An empty future throws `std::future_error`
/// (`no_state`).

#include <sluice/future.hpp>

#include <array>
#include <tuple>
#include <variant>
#include <vector>

namespace sluice {

namespace detail {

template <class T>
using gathered_t = std::conditional_t<std::is_void_v<T>, void, std::vector<stored_t<T>>>;

template <class T>
using tuple_element_for = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
tuple_element_for<T> tuple_element_of([[maybe_unused]] job& j) {
    if constexpr (std::is_void_v<T>)
        return {};
    else
        return read_value<T, outcome_reader>(j);
}

template <class T>
std::vector<outcome_reader*> readers_of(std::vector<future<T>>& futures) {
    std::vector<outcome_reader*> readers;
    readers.reserve(futures.size());
    for (future<T>& f : futures)
        readers.push_back(&future_access::reader_of(f));
    return readers;
}

} // namespace detail

/// The values of all `futures`, in their order, or the first failure.
/// \returns a `future<std::vector<T>>`, or a `future<void>` if `T` is `void`. References come as
/// `std::reference_wrapper`.
template <class T>
auto when_all(std::vector<future<T>> futures) {
    const std::vector<detail::outcome_reader*> readers = detail::readers_of(futures);
    std::vector<detail::job*> sources;
    if constexpr (!std::is_void_v<T>) {
        for (const detail::outcome_reader* reader : readers)
            sources.push_back(reader->get());
    }
    detail::job_ptr j = detail::make_job<detail::gathered_t<T>>([sources = std::move(sources)] {
        if constexpr (!std::is_void_v<T>) {
            detail::gathered_t<T> values;
            values.reserve(sources.size());
            for (detail::job* source : sources)
                values.push_back(detail::read_value<T, detail::outcome_reader>(*source));
            return values;
        }
    });
    detail::run_after_all(readers, *j);
    return detail::future_access::make<future<detail::gathered_t<T>>>(std::move(j));
}

/// The same for futures of different types. \returns a `future<std::tuple<T...>>`, with `std::monostate` for `void`.
template <class... T>
auto when_all(future<T>... futures) {
    using values = std::tuple<detail::tuple_element_for<T>...>;
    const std::array<detail::outcome_reader*, sizeof...(T)> readers{&detail::future_access::reader_of(futures)...};
    detail::job_ptr j = detail::make_job<values>([... sources = detail::future_access::reader_of(futures).get()] {
        return values(detail::tuple_element_of<T>(*sources)...);
    });
    detail::run_after_all(readers, *j);
    return detail::future_access::make<future<values>>(std::move(j));
}

/// The first success among `futures`, or the last failure if there is none.
/// \throws std::invalid_argument if `futures` is empty.
template <class T>
future<T> when_any(std::vector<future<T>> futures) {
    if (futures.empty())
        detail::throw_invalid_argument("when_any", "needs at least one future, but the vector is empty");
    detail::job_ptr j(new detail::value_job<T>);
    detail::settle_with_any(detail::readers_of(futures), *j, detail::transfer_value<T, detail::outcome_reader>);
    return detail::future_access::make<future<T>>(std::move(j));
}

} // namespace sluice
