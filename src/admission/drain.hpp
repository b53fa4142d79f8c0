#pragma once

#include "admission/service_parts.hpp"

namespace sluice::detail {

// Shuts the service down, and returns a job that ends with a drain_report. The caller keeps the service alive.
job_ptr start_drain(service_parts& service, duration grace);

} // namespace sluice::detail
