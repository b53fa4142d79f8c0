#pragma once

// Making a job of a callable, which may be a function or a coroutine.

#include <sluice/detail/callable_job.hpp>
#include <sluice/task_options.hpp>

#include <boost/asio/awaitable.hpp>

namespace sluice::detail {

// job.hpp declares this, and so need not include Asio's coroutines.
struct coroutine_body : boost::asio::awaitable<void> {};

// Awaiting an empty awaitable would crash.
template <class Awaitable>
Awaitable checked(Awaitable coroutine) {
    if (!coroutine.valid())
        throw_invalid_argument("the awaitable that a coroutine task returned", "is empty");
    return coroutine;
}

// Runs the coroutine that `t` holds as part of the awaiting one. An exception goes where calling `t` would send it.
SLUICE_DECL boost::asio::awaitable<void> await_task(task& t);

template <class F>
concept task_or_reference = std::same_as<std::unwrap_reference_t<std::decay_t<F>>, task> ||
    std::same_as<std::unwrap_reference_t<std::decay_t<F>>, task&>;

// A coroutine callable made of such a task.
template <task_or_reference F>
auto as_coroutine(F&& t) {
    return [t = std::forward<F>(t)]() mutable { return await_task(t); };
}

// The callable stays in the job until the coroutine has ended, since a lambda's coroutine refers to its captures.
template <class T, class F, class Base>
class coroutine_job final : public value_job<T, Base> {
    static_assert(std::is_same_v<typename call_result_t<F>::executor_type, boost::asio::any_io_executor>,
                  "sluice: a coroutine task must return asio::awaitable<T>, with the default executor type");

public:
    template <class G>
    coroutine_job(std::in_place_t, G&& g) : callable_(std::in_place, std::forward<G>(g)) {
        this->set_body_kind(job::body_kind::coroutine);
    }

private:
    boost::asio::awaitable<void> keep_result() {
        if constexpr (std::is_void_v<T>)
            static_cast<void>(co_await detail::checked(detail::call(*callable_)));
        else
            this->store(co_await detail::checked(detail::call(*callable_)));
    }

    coroutine_body make_coroutine() override {
        if constexpr (std::is_same_v<call_result_t<F>, boost::asio::awaitable<void>>)
            return {detail::checked(detail::call(*callable_))};
        else
            return {keep_result()};
    }
    void destroy_callable() noexcept override { callable_.reset(); }

    std::optional<F> callable_;
};

template <class T, class Base = job, class F>
boost::intrusive_ptr<Base> make_job(F&& f) {
    using stored = std::decay_t<F>;
    require_target<stored>(f);
    if constexpr (task_or_reference<F>) {
        if (holds_coroutine(f))
            return detail::make_job<T, Base>(detail::as_coroutine(std::forward<F>(f)));
    }
    if constexpr (coroutine_callable<F>)
        return new coroutine_job<T, stored, Base>(std::in_place, std::forward<F>(f));
    else
        return new callable_job<T, stored, Base>(std::in_place, std::forward<F>(f));
}

// A task with a job but no future. One that is a task already keeps the job that it has.
SLUICE_DECL task with_job(task t);

template <class F>
task make_futureless_job(F&& f) {
    if constexpr (std::is_same_v<std::remove_cvref_t<F>, task>) {
        return with_job(make_task(std::forward<F>(f)));
    } else {
        job_ptr j = make_job<void>(std::forward<F>(f));
        j->outcome.has_future = false;
        return to_task(std::move(j));
    }
}

// What Sluice's own calls make of a callable that has no future.
template <class F>
task as_task(F&& f) {
    if constexpr (coroutine_callable<F>)
        return make_futureless_job(std::forward<F>(f));
    else
        return make_task(std::forward<F>(f));
}

// The same for one that is to have `settings`. A closure has room for a priority, but the others need a job.
template <class F>
task as_task(const task_options& settings, F&& f) {
    if constexpr (!coroutine_callable<F> && !std::is_same_v<std::remove_cvref_t<F>, task>) {
        if (settings.label.empty() && !settings.key && settings.start_within == duration::never() &&
            settings.timeout == duration::never())
            return make_task_with_priority(std::forward<F>(f), settings.priority);
    }
    return make_futureless_job(std::forward<F>(f));
}

} // namespace sluice::detail
