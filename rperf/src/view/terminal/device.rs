//! Takes the terminal over, and gives it back.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Stdout, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, mem, panic};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{getpgrp, tcgetpgrp};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use crate::base::diagnostics;

type PanicHook = dyn Fn(&panic::PanicHookInfo) + Send + Sync;

/// Whether standard output is a terminal that can be drawn on, and whose keys rperf would get.
pub fn is_possible() -> bool {
    let is_in_front = || File::open("/dev/tty").is_ok_and(|own| tcgetpgrp(own) == Ok(getpgrp()));
    stdout().is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
        && terminal::size().is_ok_and(|(width, height)| width > 0 && height > 0)
        && is_in_front()
}

pub fn has_hung_up() -> bool {
    !stdout().is_terminal()
}

/// The terminal, in raw mode on the alternate screen. Messages and panics are held until it is
/// dropped.
pub struct Terminal {
    /// Its own `drop` would print to a terminal that may have gone, and panic if that fails.
    screen: mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    earlier_hook: Arc<PanicHook>,
    was_stopped: Arc<AtomicBool>,
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::new(stdout())))?;
        let was_stopped = Arc::default();
        signal_hook::flag::register(Signal::SIGCONT as i32, Arc::clone(&was_stopped))?;
        diagnostics::hold();
        // Some panics are caught, so the terminal is given back only by unwinding to here.
        let earlier_hook = panic::take_hook().into();
        panic::set_hook(Box::new(|panic| diagnostics::dump(&format!("rperf {panic}\n"))));
        let terminal = Self { screen: mem::ManuallyDrop::new(screen), earlier_hook, was_stopped };
        take().map(|()| terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.take_back()?;
        self.screen.draw(draw).map(drop)
    }

    /// Makes the next frame a full redraw, over whatever another program has written.
    pub fn forget(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Takes the terminal back from the shell after a stop, and says whether that was needed.
    pub fn take_back(&mut self) -> io::Result<bool> {
        let was_stopped = self.was_stopped.swap(false, Ordering::Relaxed);
        if was_stopped {
            give_back();
            take().and_then(|()| self.forget())?;
        }
        Ok(was_stopped)
    }

    /// Does what Ctrl-Z would, and returns when the job goes on.
    pub fn suspend(&self) -> io::Result<()> {
        give_back();
        killpg(getpgrp(), Signal::SIGTSTP)?;
        // Another thread may take the signal, so this one can run on for a moment.
        std::thread::sleep(Duration::from_millis(100));
        self.was_stopped.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
        diagnostics::release();
        if !std::thread::panicking() {
            let hook = Arc::clone(&self.earlier_hook);
            panic::set_hook(Box::new(move |panic| hook(panic)));
        }
    }
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen)
}

fn give_back() {
    // Nothing can be done for a terminal that has gone.
    let _ = execute!(stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
