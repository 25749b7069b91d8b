//! Two threads contend for a static mutex and a static read-write lock, and then one waits on a condition.

use std::hint::black_box;
use std::sync::{Barrier, Condvar, Mutex, RwLock};
use std::thread;
use std::time::Duration;

static TABLE: Mutex<u64> = Mutex::new(0);
static INDEX: RwLock<u64> = RwLock::new(0);
static NEVER: Condvar = Condvar::new();
static BOTH: Barrier = Barrier::new(2);

#[inline(never)]
fn hog() {
    let table = TABLE.lock();
    BOTH.wait();
    thread::sleep(Duration::from_millis(60));
    drop(table);
    let index = INDEX.read();
    BOTH.wait();
    thread::sleep(Duration::from_millis(30));
    drop(index);
    black_box(());
}

#[inline(never)]
fn victim() {
    BOTH.wait();
    drop(TABLE.lock());
    BOTH.wait();
    drop(INDEX.write());
    black_box(());
}

fn main() {
    for _ in 0..5 {
        let other = thread::spawn(hog);
        victim();
        other.join().unwrap();
    }
    drop(NEVER.wait_timeout(TABLE.lock().unwrap(), Duration::from_millis(500)));
}
