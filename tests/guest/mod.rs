//! Tests that change the machine or need a PMU, and so run only in the guests.

mod machine;
mod pmu;
