#include <sluice/detail/posted_operation.hpp>

#include "core/report.hpp"
#include "core/scope.hpp"

namespace sluice::detail {
namespace {

struct attempt {
    const posted_operation* operation = nullptr;
    int exceptions = 0; // in flight when it began
    bool came_back = false;
};

constinit thread_local attempt* current_attempt = nullptr;

} // namespace

void posted_operation::hand_over(void (*post)(const void*, posted_operation&), const void* context) {
    std::exception_ptr from_run;
    const bool taken = persist("an executor", [&] {
        attempt posting{this, std::uncaught_exceptions()};
        const scoped_value in_attempt(current_attempt, &posting);
        try {
            post(context, *this);
        } catch (...) {
            if (posting.came_back)
                throw;
            from_run = std::current_exception();
        }
    });
    if (!taken)
        drop();
    if (from_run)
        std::rethrow_exception(from_run);
}

// An executor that has been shut down also destroys the function inside the call, but without throwing.
bool posted_operation::comes_back() const noexcept {
    attempt* const posting = current_attempt;
    if (!posting || posting->operation != this || std::uncaught_exceptions() <= posting->exceptions)
        return false;
    return posting->came_back = true;
}

} // namespace sluice::detail
