//! Who a launched command runs as.

use crate::harness::Lab;

/// What `sudo` does to the environment, by a program of that name.
const SUDO: &str = "cp /bin/sh sudo; PATH=/callers:$PATH ./sudo -c \
    'PATH=${PATH#*:} HOME=/root SUDO_UID=65534 SUDO_GID=65534 rperf \"$@\" 7< sudo; exit $?' sudo";

const TELL: &str =
    "sh -c 'echo $(id -u) $(id -G) $HOME ${SUDO_UID:-none} ${PATH%%:*} $(ls /proc/$$/fd)'";

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a list of users")]
fn it_is_root_unless_asked_to_be_the_caller() {
    let lab = Lab::new();
    lab.build("spin").run("chmod 755 .").succeeds();
    let home = lab.run("getent passwd 65534 | cut -d: -f6").succeeds().stdout;
    for command in ["record", "stat", "hist runq"] {
        let told =
            |flag: &str| lab.run(&format!("{SUDO} {command} {flag} {TELL}")).succeeds().stdout;
        assert!(told("").starts_with("0 0"));
        let words = told("--as-user");
        let expected = format!("65534 65534 {} none /callers 0 1 2", home.trim());
        assert!(
            words.starts_with(&expected) && !words.lines().next().unwrap().contains(" 7"),
            "{words}"
        );
    }
    let run = lab.run(&format!("{SUDO} profile --format json --as-user ./spin 0.2"));
    run.succeeds().report().assert_hot("hot_loop", 0.2);
    lab.run("rperf record --as-user true").exits_with(2).says("runuser");
    lab.run("rperf record --as-user -a 1").exits_with(2).says("none is given");
}
