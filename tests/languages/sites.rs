//! Real programs under load.

use std::collections::HashMap;
use std::net::TcpListener;

use super::interpreter::coverage;
use crate::harness::{Folded, Lab, Report, Running};

const SCRIPTS: &str = "$WORKLOADS/scripts";

/// Starts a server, in whose line `$PORT` is a free port, and a client that keeps it busy.
pub fn serve(lab: &Lab, server: &str) -> [Running; 2] {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = lab.start(&format!("{} > log 2>&1", server.replace("$PORT", &port.to_string())));
    let url = format!("http://127.0.0.1:{port}/");
    let tries = "sleep 0.1; [ $((tries += 1)) -lt 300 ] || { cat log >&2; exit 1; }";
    lab.run(&format!(
        "until ab -n 1 {url} 2>&1 | grep -q 'Complete requests: *1'; do {tries}; done"
    ))
    .succeeds();
    assert!(!lab.run(&format!("ab -n 3 {url}")).succeeds().stdout.contains("Non-2xx"));
    // The peers count some waits as work, so the server gets none.
    [server, lab.start(&format!("ab -q -c 4 -t 60 -n 10000000 {url} > /dev/null"))]
}

#[track_caller]
fn assert_covered(report: &Report, function: &str) {
    assert!(
        report.runtime_frames > 1000 && coverage(report) >= 0.99,
        "{:?}",
        report.missing_frames
    );
    assert!(
        report.rows.iter().any(|row| row.symbol == function && row.total_percent > 30.0),
        "{function}"
    );
}

/// Each function's share, as the innermost frame that `place` gives a name.
fn leaves(folded: &Folded, place: impl Fn(&str) -> Option<String>) -> HashMap<String, f64> {
    let mut weights: HashMap<String, f64> = HashMap::new();
    for (frames, weight) in &folded.0 {
        if let Some(leaf) = frames.iter().rev().find_map(|frame| place(frame)) {
            *weights.entry(leaf).or_default() += *weight as f64;
        }
    }
    let all: f64 = weights.values().sum();
    weights.into_iter().map(|(leaf, weight)| (leaf, weight / all)).collect()
}

/// Compares the ten functions with the most samples of their own, in rperf's recording and in the peer's file.
#[track_caller]
fn assert_agree(lab: &Lab, report: &Report, peers_name: impl Fn(&str) -> Option<String>) {
    let is_script =
        |name: &str| report.rows.iter().any(|row| row.symbol == name && row.language.is_some());
    let own = Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout);
    let own = leaves(&own, |frame| {
        is_script(frame).then(|| frame.rsplit('.').next().unwrap().to_owned())
    });
    let peer = Folded::parse(&lab.read("peer.folded"));
    let (samples, peer) = (peer.weight() as f64, leaves(&peer, peers_name));
    assert!(samples > 300.0, "the peer took {samples} samples");
    for side in [&own, &peer] {
        let mut top: Vec<_> = side.iter().collect();
        top.sort_by(|a, b| b.1.total_cmp(a.1));
        for (name, _) in &top[..10] {
            let [own, peer] = [&own, &peer].map(|side| side.get(*name).copied().unwrap_or(0.0));
            let share = own.max(peer);
            let error =
                (share * (1.0 - share) * (1.0 / samples + 1.0 / report.runtime_frames as f64))
                    .sqrt();
            assert!(
                (own - peer).abs() <= 5.0 * error,
                "{name}: {own:.3} beside {peer:.3} of {samples}"
            );
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gunicorn")]
fn a_flask_site_under_gunicorn_agrees_with_py_spy() {
    let lab = Lab::new();
    let peer = std::env::var("PY_SPY");
    require!(peer.is_ok(), "py-spy in PY_SPY");
    let [server, _client] = serve(
        &lab,
        &format!(
            "/usr/bin/python3 -B -m gunicorn --pythonpath {SCRIPTS} -b 127.0.0.1:$PORT shop:app"
        ),
    );
    let report = lab.profile(&format!("--tree -p {} 4", server.pid()));
    assert_covered(&report, "Flask.wsgi_app");
    let worker = format!("$(pgrep -P {})", server.pid());
    lab.run(&format!("{} record -r 250 -d 4 -f raw -o peer.folded -p {worker}", peer.unwrap()))
        .succeeds();
    assert_agree(&lab, &report, |frame| Some(frame.split(" (").next()?.to_owned()));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Puma")]
fn a_rack_site_under_puma_agrees_with_rbspy() {
    let lab = Lab::new();
    let peer = std::env::var("RBSPY");
    require!(peer.is_ok(), "rbspy in RBSPY");
    let [server, _client] = serve(
        &lab,
        &format!("puma -q -e production -t 1:1 -b tcp://127.0.0.1:$PORT {SCRIPTS}/shop.ru"),
    );
    let report = lab.profile(&format!("-p {} 4", server.pid()));
    assert_covered(&report, "index");
    let flags =
        "--on-cpu --silent -r 250 -d 4 --format collapsed --file peer.folded --raw-file peer.raw";
    lab.run(&format!("{} record {flags} -p {}", peer.unwrap(), server.pid())).succeeds();
    assert_agree(&lab, &report, |frame| {
        Some(frame.split(" - ").next()?.to_owned()).filter(|_| !frame.contains("[c function]"))
    });
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs PHP-FPM")]
fn php_fpm_behind_nginx_has_its_frames_with_and_without_opcache() {
    let lab = Lab::new();
    require!(
        ["NGINX", "PHP_FPM"].iter().all(|it| std::env::var_os(it).is_some()),
        "NGINX and PHP_FPM"
    );
    let pool = "[global]\nerror_log = /dev/stderr\n[shop]\nlisten = $PWD/socket\npm = static\n\
                pm.max_children = 2\npm.max_requests = 200\n";
    let site = "user root; daemon off; pid $PWD/pid; error_log stderr; events {} http { access_log off; $(for it in client_body proxy fastcgi uwsgi scgi; do \
                echo ${it}_temp_path $PWD/$it\\;; done) server { \
                listen 127.0.0.1:$1; location / { fastcgi_pass unix:$PWD/socket; fastcgi_param \
                REQUEST_METHOD GET; fastcgi_param SCRIPT_FILENAME $WORKLOADS/scripts/shop.php; } } }";
    let nginx = format!("echo \"{site}\" > site; exec $NGINX -e stderr -c $PWD/site");
    std::fs::write(lab.path("nginx"), nginx).unwrap();
    lab.run(&format!("echo \"{pool}\" > pool")).succeeds();
    for opcache in [1, 0] {
        let flags = format!(
            "-F -R -n -y pool -d zend_extension=opcache -d opcache.enable={opcache} -d opcache.file_update_protection=0"
        );
        let manager = lab.start(&format!("$PHP_FPM {flags} 2> fpm"));
        lab.run("until [ -S socket ] || [ $((tries += 1)) -gt 300 ]; do sleep 0.1; done")
            .succeeds();
        let _running = serve(&lab, "sh nginx $PORT");
        assert_covered(&lab.profile(&format!("--tree -p {} 3", manager.pid())), "index");
        lab.run("rm socket").succeeds();
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Perl")]
fn pod2man_has_its_frames() {
    let lab = Lab::new();
    let pages = "for it in 1 2 3 4 5 6; do cat /usr/share/perl/5.*.*/Pod/*.pm /usr/share/perl/5.*.*/*.pm; done";
    lab.run(&format!("{pages} | iconv -c -t ascii | grep -v ^=encoding > pages.pod")).succeeds();
    let report = lab.profile("/usr/bin/pod2man --errors=none pages.pod pages.man");
    assert_covered(&report, "Pod::Simple::BlackBox::parse_lines");
}
