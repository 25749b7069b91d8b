//! Lockdown cannot be lifted, so a guest runs this last.

use crate::harness::Lab;

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn lockdown_is_named_and_a_profile_goes_on() {
    let lab = Lab::new();
    let folder = "/sys/kernel/security";
    lab.run(&format!(
        "mount -t securityfs none {folder}; echo confidentiality > {folder}/lockdown"
    ))
    .succeeds();
    for what in ["runq", "syscalls", "func:ksys_read"] {
        lab.run(&format!("rperf hist {what} true")).exits_with(1).says("lockdown=integrity");
    }
    lab.build("spin").profile("./spin 0.2").assert_hot("hot_loop", 0.2);
}
