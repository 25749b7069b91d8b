//! The tutorial's investigation of a database.

use std::path::Path;

use crate::harness::Lab;
use crate::manual::blocks;

#[test]
#[cfg_attr(feature = "guest", ignore = "needs PostgreSQL")]
fn the_tutorial_finds_who_holds_the_row() {
    let lab = Lab::new();
    let server = std::env::var("POSTGRES").unwrap_or_default();
    require!(!server.is_empty(), "PostgreSQL");
    let (programs, folder) = (Path::new(&server).parent().unwrap().display(), lab.path(""));
    let settings = format!(
        "export PATH={programs}:$PATH PGHOST={} PGUSER=nobody PGDATABASE=postgres PGDATA=data",
        folder.display()
    );
    lab.run_as_nobody(&format!("{settings}; initdb --no-sync -A trust")).succeeds();
    let server = lab.start_as_nobody(&format!("{server} -D data -k {} -h '' -F", folder.display()));
    lab.run(&format!("{settings}; until pg_isready; do sleep 0.1; done")).succeeds();
    let script = blocks("tutorial-waits.md", "bash")
        .replace("sudo ", "")
        .replace("1234", &server.pid().to_string());
    let text = lab.run(&format!("{settings}; set -e; {script}\nwait")).succeeds().stdout;
    server.signal(nix::sys::signal::Signal::SIGQUIT);
    server.finish();

    let after = |words: &str| text.split_once(words).unwrap_or_else(|| panic!("{words}: {text}")).1;
    assert!(
        after("str(arg0)\n").lines().take(4).any(|it| it.contains("UPDATE pgbench_")),
        "{text}"
    );
    assert!(after("Hottest stacks").contains("XactLockTableWait"), "{text}");
    let wakers = after("# Wakers");
    assert!(wakers.contains("woken by postgres") && wakers.contains("ProcReleaseLocks"), "{text}");
}
