//! The time that a hypervisor takes. `cpu-clock` runs on through it and a task's CPU time does
//! not, so the two may differ by that much and both be right.

pub struct Steal(f64);

impl Steal {
    pub fn start() -> Self {
        Self(since_boot())
    }

    pub fn seconds(&self) -> f64 {
        since_boot() - self.0
    }
}

fn since_boot() -> f64 {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    stat.split_whitespace().nth(8).unwrap().parse::<f64>().unwrap() / 100.0
}
