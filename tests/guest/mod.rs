//! Tests that change the machine or need a PMU, and so run only in the guests.

mod locked;
mod machine;
mod pmu;
