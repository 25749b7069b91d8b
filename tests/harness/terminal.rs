//! A program on a pseudo-terminal, and the screen that it draws there.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::pty::openpty;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;

use super::Lab;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Terminal {
    child: Child,
    master: File,
    device: String,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    /// All that the program has written.
    pub bytes: Vec<u8>,
}

impl Terminal {
    /// It has 80 columns and 24 rows. The line is one program, with any variables before it.
    pub fn start(lab: &Lab, line: &str) -> Self {
        let pair = openpty(None, None).unwrap();
        let device = fs::read_link(format!("/proc/self/fd/{}", pair.slave.as_raw_fd())).unwrap();
        let mut command =
            lab.shell(&format!("stty rows 24 cols 80; exec setsid -c env TERM=xterm {line}"));
        let slave = || pair.slave.try_clone().unwrap();
        command.env_remove("NO_COLOR").stdin(slave()).stdout(slave()).stderr(slave());
        let (master, (sender, output)) = (File::from(pair.master), mpsc::channel());
        let mut reader = master.try_clone().unwrap();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            // A read can fail before it has the last bytes, if the program writes and exits meanwhile.
            for _ in 0..2 {
                while let Ok(length @ 1..) = reader.read(&mut buffer) {
                    let _ = sender.send(buffer[..length].to_vec());
                }
            }
        });
        Self {
            child: command.spawn().unwrap(),
            master,
            device: device.display().to_string(),
            output,
            emulator: vt100::Parser::new(24, 80, 0),
            bytes: Vec::new(),
        }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub fn lines(&self) -> Vec<String> {
        self.screen().rows(0, self.screen().size().1).collect()
    }

    pub fn text(&self) -> String {
        self.lines().join("\n")
    }

    /// The text that is in reverse video.
    pub fn selection(&self) -> String {
        let cells = self.cells().filter(|cell| cell.inverse());
        cells.map(|cell| if cell.has_contents() { cell.contents() } else { " " }).collect()
    }

    pub fn has_colour(&self) -> bool {
        self.cells().any(|cell| [cell.fgcolor(), cell.bgcolor()] != [vt100::Color::Default; 2])
    }

    fn cells(&self) -> impl Iterator<Item = &vt100::Cell> {
        let (rows, columns) = self.screen().size();
        (0..rows)
            .flat_map(move |row| (0..columns).filter_map(move |it| self.screen().cell(row, it)))
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, rows: u16, columns: u16) -> &mut Self {
        self.emulator.screen_mut().set_size(rows, columns);
        let size = ["rows".into(), rows.to_string(), "cols".into(), columns.to_string()];
        assert!(
            Command::new("stty").args(["-F", &self.device]).args(size).status().unwrap().success()
        );
        self
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            assert!(self.read(deadline), "it never shows {what}:\n{}", self.text());
        }
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}`"), |it| it.text().contains(text))
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        self.until(&format!("a screen without `{text}`"), |it| !it.text().contains(text))
    }

    #[track_caller]
    pub fn selects(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}` selected"), |it| it.selection().contains(text))
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(self.pid(), signal).unwrap();
        self
    }

    /// Waits for the program's end, and checks that the terminal is as it was.
    #[track_caller]
    pub fn ends_with(&mut self, status: i32) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline) {}
        assert!(Instant::now() < deadline, "it does not end:\n{}", self.text());
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.text());
        assert!(!self.screen().alternate_screen() && !self.screen().hide_cursor());
        let flags = tcgetattr(&self.master).unwrap().local_flags;
        assert!(flags.contains(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG));
        self
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let left = deadline.checked_duration_since(Instant::now());
        let Some(bytes) = left.and_then(|it| self.output.recv_timeout(it).ok()) else {
            return false;
        };
        self.emulator.process(&bytes);
        self.bytes.extend(bytes);
        true
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}
