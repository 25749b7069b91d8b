//! Stacks that start elsewhere than a thread does.

use crate::harness::{Folded, Lab};

#[track_caller]
fn assert_whole_below(folded: &Folded, symbol: &str) {
    let within = folded.filter(|frames| frames.iter().any(|it| it.contains(symbol)));
    assert!(within.weight() > folded.weight() / 2, "{folded:#?}");
    assert!(within.whole_share() > 0.97, "{:#?}", within.truncated());
}

#[test]
fn the_c_librarys_fiber_is_whole() {
    let lab = Lab::new();
    let folded = lab.build("context").folded("./context");
    assert_whole_below(&folded, "on_fiber");
    assert_eq!(folded.hottest_symbols()[2..], ["first_on_fiber", "on_fiber"]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn boosts_fiber_is_whole() {
    let lab = Lab::new();
    for library in ["-lboost_context", "-l:libboost_context.a"] {
        lab.compile("g++", "boost.cpp", &format!("{library} -o boost"));
        assert_whole_below(&lab.folded("./boost"), "on_fiber");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Erlang")]
fn an_erlang_process_is_whole() {
    let lab = Lab::new();
    let source = "-module(pascal). -export([main/0]).
        choose(N, K) when K == 0; K == N -> 1;
        choose(N, K) -> choose(N - 1, K - 1) + choose(N - 1, K).
        main() -> choose(30, 14), halt().";
    std::fs::write(lab.path("pascal.erl"), source).unwrap();
    lab.run("erlc pascal.erl").succeeds();
    let line = "sh -c 'echo $$ > pid; exec erl +JPperf map -noshell -s pascal main'";
    let folded = lab.folded(line);
    lab.run("rm /tmp/perf-$(cat pid).map").succeeds();
    assert_whole_below(&folded, "pascal:choose/2");
}
