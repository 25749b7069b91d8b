//! The same as `grows.c`.

use std::hint::black_box;

#[inline(never)]
fn leak() {
    black_box(vec![1u8; 20_000].leak());
}

#[inline(never)]
fn churn() {
    black_box(Vec::<u8>::with_capacity(100_000));
}

#[inline(never)]
fn spike() {
    let mut blocks: Vec<Vec<u8>> = Vec::new();
    for _ in 0..80 {
        blocks.push(vec![1; 1_500_000]);
    }
    black_box(blocks);
}

fn await_line() {
    if std::env::args().len() > 1 {
        std::io::stdin().lines().next();
    }
}

fn main() {
    eprintln!("{}", std::process::id());
    await_line();
    spike();
    for round in 0..6000 {
        if round % 3 == 0 {
            leak();
        }
        churn();
    }
    eprintln!("done");
    await_line();
}
