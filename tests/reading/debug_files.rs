//! Debug information that is apart from the program, at the time of recording or only later.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::harness::{Finished, Folded, Lab};

const INLINED: [&str; 3] = ["hot_loop", "burn_[i]", "count_to_[i]"];
const BUILD_ID: &str = "0123456789abcdef0123456789abcdef01234567";
const BY_ID: &str = ".build-id/01/23456789abcdef0123456789abcdef01234567.debug";

/// Leaves `spin` stripped and with no link, and its debug file in `kept/`.
fn build_stripped(lab: &Lab, flags: &str) {
    lab.compile("gcc", "spin.c", &format!("{flags} -Wl,--build-id=0x{BUILD_ID} -o spin"));
    lab.run("mkdir -p kept; objcopy --only-keep-debug spin kept/symbols; strip spin").succeeds();
}

fn read(lab: &Lab, setting: &str, flags: &str) -> Finished {
    lab.run(&format!("{setting} rperf report --format folded {flags}")).succeeds()
}

fn has_lines(run: &Finished) -> bool {
    let folded = Folded::parse(&run.stdout);
    let frames = folded.hottest();
    assert!(
        frames.ends_with(&INLINED) || frames.last().unwrap().starts_with("spin+0x"),
        "{frames:?}"
    );
    frames.ends_with(&INLINED)
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_debug_file_is_found_by_its_build_id_alone() {
    let lab = Lab::new();
    build_stripped(&lab, "");
    let install = format!(
        "mount -t tmpfs none /usr/lib/debug; install -D kept/symbols /usr/lib/debug/{BY_ID}"
    );
    let profile =
        format!("unshare --mount sh -ec '{install}; rperf profile --format folded ./spin 0.2'");
    assert!(has_lines(&lab.run(&profile).succeeds()));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_stripped_programs_recording_gains_names_and_lines_later() {
    let lab = Lab::new();
    // Its offsets are not its addresses.
    build_stripped(&lab, "-no-pie");
    lab.run("rperf record ./spin 0.2").succeeds();
    assert!(!has_lines(&read(&lab, "", "").says("--debug-dir")));
    assert_eq!(lab.annotate("--debug-dir kept").lines[0].inlined.as_deref(), Some("count_to"));

    lab.build("other_build").run("rm spin; mkdir wrong; mv other_build wrong/spin").succeeds();
    let tree = format!("root/usr/lib/debug/{BY_ID}");
    lab.run(&format!("install -D kept/symbols {tree}; install -D wrong/spin wrong/{BY_ID}"))
        .succeeds();
    for flags in [
        "--debug-dir kept/",
        "--debug-dir kept/symbols",
        "--debug-dir root/usr/lib/debug",
        "--symfs root",
    ] {
        assert!(has_lines(&read(&lab, "", flags)), "{flags}");
    }
    assert!(!has_lines(&read(&lab, "", "--debug-dir wrong")));
    lab.run("rperf report --debug-dir kept -o named.data").succeeds();
    assert!(has_lines(&read(&lab, "", "-i named.data")));
    lab.run("rperf report --symfs nowhere").exits_with(2).says("cannot read nowhere");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn symfs_gives_perfs_recording_its_programs() {
    let lab = Lab::new();
    let record =
        "HOME=$PWD perf record -qN --no-bpf-event -e cpu-clock -o perf.data --call-graph dwarf";
    lab.build("spin").run(&format!("{record} ./spin 0.2")).succeeds();
    lab.run("install -D spin root$PWD/spin; rm spin").succeeds();
    let folded = Folded::parse(&read(&lab, "", "--symfs root").stdout);
    assert!(folded.hottest()[1] == "_start" && folded.hottest().ends_with(&INLINED));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils and dwz")]
fn dwarf_is_read_however_it_is_split_or_packed() {
    let lab = Lab::new();
    let link =
        "objcopy --only-keep-debug spin spin.debug; objcopy --add-gnu-debuglink=spin.debug spin";
    for (flags, then) in [
        ("-gz", "true"),
        ("-gz=zlib-gnu", "true"),
        ("", "objcopy --compress-debug-sections=zstd spin"),
        ("-gsplit-dwarf", "test -e *.dwo"),
        ("-gsplit-dwarf -gdwarf-4", "test -e *.dwo"),
        ("-gsplit-dwarf -gdwarf-4", "dwp -e spin; rm *.dwo"),
        ("", "cp spin twin; dwz -m common -M common spin twin; test -e common"),
        // The link must not even be opened.
        ("", &format!("{link}; rm spin.debug; mkfifo spin.debug")),
    ] {
        lab.compile("gcc", "spin.c", &format!("{flags} -o spin"))
            .run(&format!("set -e; {then}"))
            .succeeds();
        assert!(lab.folded("./spin 0.1").hottest().ends_with(&INLINED), "{flags}; {then}");
        lab.run("rm -f *.dwo *.dwp").succeeds();
    }
    // Without its other half, it still has lines.
    lab.compile("gcc", "spin.c", "-gsplit-dwarf -o spin")
        .run("rm *.dwo; rperf record ./spin 0.1")
        .succeeds();
    assert!(lab.annotate("").lines[0].srcfile.ends_with("work.h"));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn symbols_are_read_from_minidebuginfo() {
    let lab = Lab::new();
    build_stripped(&lab, "");
    let embed = "strip -g kept/symbols && xz kept/symbols && objcopy --add-section .gnu_debugdata=kept/symbols.xz spin";
    lab.run(embed).succeeds();
    assert!(lab.folded("./spin 0.2").hottest().ends_with(&["main", "caller", "hot_loop"]));
}

fn loopback() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn asking(urls: &str) -> String {
    format!("no_proxy=127.0.0.1 DEBUGINFOD_CACHE_PATH=cache DEBUGINFOD_URLS='{urls}'")
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs debuginfod")]
fn debuginfod_gives_names_lines_and_code_and_is_asked_once() {
    let lab = Lab::new();
    build_stripped(&lab, "");
    lab.run("rperf record --no-code ./spin 0.2 && mv spin kept").succeeds();
    // It listens on every address, so it gets a network that has only the loopback.
    let script = format!(
        "ip link set lo up
        debuginfod -d :memory: -p 8002 -F kept 2> /dev/null & trap 'kill $!' EXIT
        export {}
        until [ -e code ] && [ -e lines ]; do
            rm -rf probe; export DEBUGINFOD_CACHE_PATH=probe; sleep 0.1
            debuginfod-find executable {BUILD_ID} && : > code
            debuginfod-find debuginfo {BUILD_ID} && : > lines
        done > /dev/null 2>&1
        export DEBUGINFOD_CACHE_PATH=cache
        rperf report --format folded && rperf annotate > annotation",
        asking("http://127.0.0.1:8002/")
    );
    std::fs::write(lab.path("script"), script).unwrap();
    let run =
        lab.run("unshare --net sh script").succeeds().says("Downloaded the debuginfo of spin");
    assert!(has_lines(&run) && lab.read("annotation").contains("[inlined count_to]"));
    assert_eq!(run.stderr.matches("Downloaded").count(), 2, "{}", run.stderr);

    let (_, gone) = loopback();
    assert!(has_lines(&read(&lab, &asking(&gone), "")));
    assert!(!has_lines(&read(&lab, &asking(""), "")));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_server_that_fails_costs_only_the_names() {
    let lab = Lab::new();
    build_stripped(&lab, "");
    lab.build("other_build").run("rperf record ./spin 0.2").succeeds();
    let other = std::fs::read(lab.path("other_build")).unwrap();
    let head =
        |length: usize| format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n").into_bytes();
    for (answer, words) in [
        (Vec::new(), "no answer for 1 s"),
        ([head(other.len() + 1), other.clone()].concat(), "no answer for 1 s"),
        ([head(other.len()), other].concat(), "is not of that build"),
    ] {
        let (listener, url) = loopback();
        let server = thread::spawn(move || -> TcpStream {
            let (mut client, _) = listener.accept().unwrap();
            client.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
            assert!(client.read(&mut [0; 4096]).unwrap() > 0);
            client.write_all(&answer).unwrap();
            client
        });
        let run = read(&lab, &format!("DEBUGINFOD_TIMEOUT=1 {}", asking(&url)), "").says(words);
        drop(server.join().unwrap());
        assert!(!has_lines(&run));
        assert_eq!(lab.run("find cache -type f").stdout, "");
    }
}

/// A server that gives each request the `answer` to its path. It tells of the requests' heads.
fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> (String, Receiver<String>) {
    let ((listener, url), (sender, requests)) = (loopback(), mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let answer = answer(head.split(' ').nth(1).unwrap_or_default());
            let _ = (sender.send(head), client.write_all(&answer));
        }
    });
    (url, requests)
}

fn response(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("Connection: close\r\nContent-Length: {}", body.len());
    [format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n").as_bytes(), body].concat()
}

/// The requests so far about the workload.
fn about_spin(requests: &Receiver<String>) -> Vec<String> {
    requests.try_iter().filter(|head| head.contains(BUILD_ID)).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn debuginfod_is_asked_for_what_samples_hit_when_only_mappings_have_build_ids() {
    let lab = Lab::new();
    lab.compile("gcc", "spin.c", &format!("-Wl,--build-id=0x{BUILD_ID} -o spin"));
    let record = "perf record -qN --no-bpf-event --buildid-mmap -e cpu-clock -o perf.data";
    // A library with no code to run.
    lab.run("gcc -shared -nostartfiles -Wl,-z,noseparate-code -xc /dev/null -o idle.so").succeeds();
    lab.run(&format!("HOME=$PWD {record} env LD_PRELOAD=./idle.so ./spin 0.2")).succeeds();
    let program = std::fs::read(lab.path("spin")).unwrap();
    lab.run("rm spin idle.so").succeeds();
    let (url, requests) = serve(move |path| {
        if path.contains(BUILD_ID) {
            response("200 OK", &program)
        } else {
            response("404 Not Found", b"")
        }
    });
    let run = read(&lab, &asking(&url), "");
    assert!(has_lines(&run) && !run.stderr.contains("cannot find"), "{}", run.stderr);
    assert_eq!(requests.try_iter().filter(|head| head.contains("/executable")).count(), 1);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn debuginfods_settings_mean_what_they_do_to_other_clients() {
    let lab = Lab::new();
    build_stripped(&lab, "");
    lab.run("rperf record ./spin 0.2").succeeds();
    let symbols = std::fs::read(lab.path("kept/symbols")).unwrap();

    lab.run(&format!("install -D kept/symbols 'a b/buildid/{BUILD_ID}/debuginfo'")).succeeds();
    assert!(has_lines(&read(
        &lab,
        &asking(&format!("file://{}", lab.path("a%20b").display())),
        ""
    )));

    let (lacking, requests) = serve(|_| response("404 Not Found", b""));
    let asks = |before: &str| {
        read(&lab, &format!("{before}; {}", asking(&lacking)), "");
        about_spin(&requests).len()
    };
    assert_eq!([asks("true"), asks("true")], [1, 0]);
    assert_eq!([asks("touch -d '11 minutes ago' cache/*/debuginfo"), asks("true")], [1, 0]);
    assert_eq!(asks("echo 0 > cache/cache_miss_s"), 1);

    // Longer than the default allows.
    let (other, others_requests) = serve(move |path| {
        thread::sleep(Duration::from_millis(if path.contains(BUILD_ID) { 5500 } else { 0 }));
        response("200 OK", &symbols)
    });
    let (own, requests) = serve(move |path| {
        let to = if path.starts_with("/buildid") { "/moved" } else { &other };
        response(&format!("302 Found\r\nLocation: {to}{path}"), b"")
    });
    std::fs::write(lab.path("headers"), "X-Token: hush\n \nhush hush\n").unwrap();
    let settings = format!("DEBUGINFOD_TIMEOUT=0 DEBUGINFOD_HEADERS_FILE=headers {}", asking(&own));
    let run = read(&lab, &settings, "").says("line 3 of DEBUGINFOD_HEADERS_FILE");
    assert!(has_lines(&run) && !run.stderr.contains("hush"), "{}", run.stderr);
    let has_secret = |requests: &Receiver<String>| {
        about_spin(requests).iter().map(|head| head.contains("x-token: hush")).collect::<Vec<_>>()
    };
    assert_eq!((has_secret(&requests), has_secret(&others_requests)), (vec![true; 2], vec![false]));
}
