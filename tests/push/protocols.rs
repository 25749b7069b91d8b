//! What a store is sent.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use super::{Store, has_otlp_classes, requests, taken, total};
use crate::harness::{Container, Lab};

/// The weight that `go tool pprof` finds in a function itself, over all that was taken.
fn flat_by_pprof(lab: &Lab, function: &str) -> u64 {
    let text =
        lab.run("go tool pprof -top -noinlines -unit=ns -nodefraction=0 taken/*").succeeds().stdout;
    let line = text.lines().find(|line| line.split_whitespace().nth(5) == Some(function));
    let flat = line.unwrap_or_else(|| panic!("{text}")).split_whitespace().next().unwrap();
    flat.trim_end_matches("ns").parse().unwrap()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn pyroscope_gets_every_period_as_a_series_for_each_service() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "take");
    let flags = format!("--switch-output 1s -o spool --push {}/ --label env=test", store.url);
    // Only a process that is sampled has its arguments kept, and the shell may not be.
    let command = "sh -c './spin 1.2 spin secret-argument; cp spin other; ./other 0.3'";
    lab.build("spin").run(&format!("rperf record --args {flags} {command}")).succeeds();
    let (taken, report) = (taken(&lab), lab.report("-i spool --sort symbol"));
    assert_eq!((total(&taken), requests(&lab).len()), (report.weight, taken.len()));
    let hottest = report.rows.iter().filter(|row| row.symbol == report.rows[0].symbol);
    assert_eq!(
        flat_by_pprof(&lab, &report.rows[0].symbol),
        hottest.map(|row| row.self_weight).sum::<u64>()
    );
    let host = lab.run("uname -n").stdout;
    for request in &taken {
        assert_eq!(request.kind, "process_cpu:cpu:nanoseconds:cpu:nanoseconds");
        assert!(request.labels["env"] == "test" && request.labels["host"] == host.trim());
    }
    let of = |command: &str| taken.iter().filter(|it| it.labels["command"] == command).count();
    assert!(of("spin") >= 2 && of("other") >= 1, "{taken:#?}");
    lab.run("zcat spool/*.gz | grep -qa secret-argument").succeeds();
    lab.run("zcat -f taken/* requests | grep -qa secret-argument").exits_with(1);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn wall_time_and_memory_have_the_types_that_the_store_knows() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "take");
    for words in ["--wall sleep 0.1", "--memory ./grows"] {
        lab.build("grows").run(&format!("rperf record --push {} {words}", store.url)).succeeds();
    }
    let taken = taken(&lab);
    let kinds: BTreeSet<&str> = taken.iter().map(|it| &*it.kind).collect();
    for kind in [
        "wall:wall:nanoseconds:wall:nanoseconds",
        "memory:alloc_space:bytes:space:bytes",
        "memory:inuse_space:bytes:space:bytes",
    ] {
        assert!(kinds.contains(kind), "{kinds:?}");
    }
    assert!(taken.iter().all(|it| it.labels["__delta__"] == "false"));
    assert!(taken.iter().any(|it| it.labels.get("state").is_some_and(|it| it == "blocked")));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn otlp_has_the_same_stacks_and_retries_only_what_it_may() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "503 take 500 partial take");
    lab.build("deep").run("rperf record ./deep 3").succeeds();
    let push =
        format!("rperf push rperf.data {} --push-protocol otlp --label service_name=x", store.url);
    lab.run(&push).succeeds();
    let [sent] = &taken(&lab)[..] else { panic!("{:#?}", requests(&lab)) };
    assert_eq!([&*sent.kind, &sent.labels["service.name"]], ["cpu:nanoseconds", "x"]);
    let [ours, theirs] = ["rperf.data", &format!("taken/{}", sent.id)].map(|file| {
        let report = lab.report(&format!("-i {file} --sort symbol"));
        (
            report.weight,
            report.row("bottom").total_percent.to_bits(),
            report.row("descend").total_percent.to_bits(),
        )
    });
    assert_eq!(ours, theirs);
    lab.run(&push).exits_with(1).says("reason 500");
    lab.run(&push).exits_with(1).says("not wanted");
    assert_eq!(requests(&lab).len(), 4);
    // Other labels make it no other profile.
    lab.run(&format!("{push} --label service.name=y")).succeeds();
    assert!(
        lab.read("requests")
            .lines()
            .last()
            .is_some_and(|it| it.contains(&sent.id) && it.contains("\"y\""))
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_large_profile_is_split_and_keeps_its_sums_and_its_leaves() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let (store, mut text) = (Store::start(&lab, "take"), String::new());
    for number in 0..20_000 {
        writeln!(text, "main;{}{number};leaf 3", "long".repeat(40)).unwrap();
    }
    writeln!(text, "{}deepest 7", "deeper;".repeat(1500)).unwrap();
    fs::write(lab.path("large.folded"), text).unwrap();
    lab.run(&format!("rperf push large.folded {}", store.url)).succeeds();
    let taken = taken(&lab);
    assert!(taken.len() > 2 && total(&taken) == 60_007, "{taken:#?}");
    assert_eq!(["leaf", "deepest"].map(|it| flat_by_pprof(&lab, it)), [60_000, 7]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn a_pod_and_its_container_label_a_series_and_sort_a_report() {
    let lab = Lab::new();
    let container = Container::new();
    require!(has_otlp_classes() && container.is_some(), "OpenTelemetry's classes and cgroup v2");
    let (store, container) = (Store::start(&lab, "take"), container.unwrap());
    let (id, unit) = ("1a2b3c4d-0000-1111-2222-333344445555", container.path.join("web.service"));
    let pod = unit.join(format!("kubepods-pod{}.slice", id.replace('-', "_")));
    let script = format!(
        "mount -t tmpfs none /var/log; mkdir -p /var/log/pods/shop_cart-7_{id} {0}
         rperf record --push {1} sh -c 'echo $$ > {0}/cgroup.procs; exec ./spin 0.2'
         status=$?; rmdir {0} {2}; exit $status",
        pod.display(),
        store.url,
        unit.display()
    );
    fs::write(lab.path("script"), script).unwrap();
    lab.build("spin").run("unshare -m sh script").succeeds();
    let labels = taken(&lab).into_iter().max_by_key(|it| it.total).unwrap().labels;
    let keys = ["unit", "container", "pod", "namespace"];
    let expected = ["web.service", &container.id[..12], "cart-7", "shop"];
    assert_eq!((keys.map(|key| &*labels[key]), &*labels["service_name"]), (expected, "cart-7"));
    let text =
        lab.run(&format!("rperf report --format json --sort {}", keys.join(","))).succeeds().stdout;
    let report: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(keys.map(|key| report["rows"][0][key].as_str().unwrap()), expected);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs openssl")]
fn tls_is_verified_and_secrets_reach_only_the_store() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let certificates = format!(
        "{new} -subj /CN=ca -keyout ca.key -out ca.pem && \
         {new} -subj /CN=store {leaf} -CA ca.pem -CAkey ca.key -keyout store.key -out store.pem"
    );
    lab.run(&certificates).succeeds();
    fs::write(lab.path("stacks"), "main;leaf 3\n").unwrap();
    fs::write(lab.path("token"), "\u{feff}t0ken\r\n").unwrap();
    let other = Store::start(&lab, "take");
    let path = "/push.v1.PusherService/Push";
    let store = Store::start(&lab, &format!("{path} take echo {}{path} take --tls", other.url));
    let secrets = "RPERF_PUSH_TOKEN_FILE=token RPERF_PUSH_TENANT=t3nant";
    let push = format!("rperf push stacks https://127.0.0.1:{}", store.port);
    lab.run(&format!("{secrets} {push}")).exits_with(1).says("--push-ca");
    assert!(requests(&lab).is_empty());

    lab.run(&format!("{secrets} {push} --push-ca ca.pem")).succeeds();
    assert_eq!(taken(&lab)[0].secrets, ["Bearer t0ken", "t3nant"].map(|it| Some(it.to_owned())));
    let said =
        lab.run(&format!("{secrets} {push} --push-ca ca.pem")).exits_with(1).says("401").stderr;
    assert!(
        said.contains("who is") && !said.contains("t0ken") && !said.contains("t3nant"),
        "{said}"
    );
    lab.run(&format!("{secrets} {push} --push-ca ca.pem")).exits_with(1).says("another host");
    assert_eq!(requests(&lab).len(), 4);

    lab.run(&format!("RPERF_PUSH_USER=me RPERF_PUSH_PASSWORD=pw {push} --push-ca ca.pem"))
        .succeeds();
    assert_eq!(requests(&lab)[4].secrets[0].as_deref(), Some("Basic bWU6cHc="));
    lab.run(&format!("{secrets} rperf record --dry-run --push http://127.0.0.1:99999 true"))
        .exits_with(2);
    let line =
        format!("RPERF_PUSH_TOKEN=t0ken rperf record --switch-output 1s --push {} env", other.url);
    assert!(!lab.run(&line).succeeds().stdout.contains("t0ken"));
    let said = lab.run("rperf push stacks http://me:passw0rd@127.0.0.1:1").exits_with(2).stderr;
    assert!(said.contains("RPERF_PUSH_USER") && !said.contains("passw0rd"), "{said}");
}
