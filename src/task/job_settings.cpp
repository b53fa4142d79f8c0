#include "task/job_details.hpp"

namespace sluice::detail {

job_settings::job_settings() noexcept = default;
job_settings::~job_settings() = default;

job_details& job_settings::edit_details() {
    if (!details_) {
        auto fresh = std::make_unique<job_details>();
        const std::lock_guard lock(lock_);
        details_ = std::move(fresh);
    }
    return *details_;
}

std::string_view job_settings::label() const noexcept {
    return details_ ? std::string_view(details_->label) : std::string_view();
}

std::shared_ptr<task_owner> job_settings::owner() const noexcept {
    const std::lock_guard lock(lock_);
    return details_ ? details_->owner.lock() : nullptr;
}

void job_settings::set_owner(std::weak_ptr<task_owner> owner) {
    job_details& details = edit_details();
    const std::lock_guard lock(lock_);
    details.owner.swap(owner);
}

bool job_settings::has_context() const noexcept {
    const std::lock_guard lock(lock_);
    return details_ && details_->context;
}

void job_settings::set_context(std::unique_ptr<carried_value> context) {
    job_details& details = edit_details();
    const std::lock_guard lock(lock_);
    if (takes_context_)
        details.context.swap(context);
}

std::unique_ptr<carried_value> job_settings::drop_context() noexcept {
    const std::lock_guard lock(lock_);
    takes_context_ = false;
    return details_ ? std::move(details_->context) : nullptr;
}

} // namespace sluice::detail
