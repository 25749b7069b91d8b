//! A row's menu, and the other pop-up boxes.

use std::path::PathBuf;

use ratatui::crossterm::event::KeyCode;

use super::subject::Subject;
use crate::model::query::key::SortKey;
use crate::model::query::summary::View;
use crate::view::columns::title;

#[derive(Clone)]
pub enum Action {
    Annotate(Subject),
    Relatives(Subject),
    Map(Subject),
    Flame,
    /// A table of the samples that this view lets through, under that title.
    Zoom(Box<View>, String),
    Sort(Vec<SortKey>),
    Save(PathBuf),
}

pub struct Menu {
    pub title: String,
    /// Each entry's key, text and action.
    pub entries: Vec<(char, String, Action)>,
    pub selected: usize,
}

impl Menu {
    pub fn of_subject(subject: &Subject, view: &View) -> Self {
        let Subject { function, module, thread, process, .. } = subject;
        let mut entries = Vec::new();
        if function.is_some() {
            entries.push(('a', "Annotate".to_owned(), Action::Annotate(subject.clone())));
            entries.push((
                'c',
                "Callers and callees".to_owned(),
                Action::Relatives(subject.clone()),
            ));
        }
        let mut zoom = |key: char, title: String, narrow: &dyn Fn(&mut View)| {
            let mut view = view.clone();
            narrow(&mut view);
            entries.push((key, format!("Zoom into {title}"), Action::Zoom(Box::new(view), title)));
        };
        // Another tool's file may tell of no task.
        if thread.pid.0 != 0 {
            let (pid, tid) = (thread.pid, thread.tid);
            zoom('p', format!("process {pid} ({process})"), &|it| it.filter.pids = vec![pid]);
            zoom('t', format!("thread {tid} ({})", thread.comm), &|it| it.filter.tids = vec![tid]);
        }
        if !thread.comm.is_empty() {
            let comm = &thread.comm;
            zoom('o', format!("command {comm}"), &|it| it.filter.comms = vec![comm.clone()]);
        }
        if let Some(module) = module {
            zoom('d', format!("shared object {}", module.name()), &|view| {
                (view.filter.dsos, view.filter.anywhere) = (vec![module.path.clone()], true);
            });
            entries.push(('m', "Map details".to_owned(), Action::Map(subject.clone())));
        }
        entries.push(('f', "Flame graph".to_owned(), Action::Flame));
        let title = function.as_ref().map_or(&thread.comm, |(_, name)| name).clone();
        Self { title, entries, selected: 0 }
    }

    /// The sort menu. `first` are the keys that the interface began with.
    pub fn of_sorts(first: &[SortKey], now: &[SortKey], has_lines: bool) -> Self {
        use SortKey::{Cgroup, Comm, Cpu, Dso, Pid, Srcline, Symbol, Tid};
        let others: [&[SortKey]; 9] = [
            &[Dso, Symbol],
            &[Pid, Dso, Symbol],
            &[Comm],
            &[Pid],
            &[Tid],
            &[Dso],
            &[Cpu],
            &[Cgroup],
            &[Srcline, Symbol],
        ];
        let others = others.into_iter().filter(|keys| has_lines || !keys.contains(&Srcline));
        let sorts: Vec<&[SortKey]> =
            [first].into_iter().chain(others.filter(|it| *it != first)).collect();
        let entries = "1234567890".chars().zip(&sorts).map(|(digit, keys)| {
            let titles: Vec<&str> = keys.iter().map(|&key| title(key)).collect();
            (digit, titles.join(", "), Action::Sort(keys.to_vec()))
        });
        let selected = sorts.iter().position(|keys| *keys == now).unwrap_or(0);
        Self { title: "Sort by".to_owned(), entries: entries.collect(), selected }
    }

    pub fn of_replacing(file: PathBuf) -> Self {
        let title = format!("{} exists", file.display());
        let entry = ('y', "Replace it (Esc keeps it)".to_owned(), Action::Save(file));
        Self { title, entries: vec![entry], selected: 0 }
    }

    /// Handles a key, and gives the chosen action, if any.
    pub fn press(&mut self, key: KeyCode) -> Option<Action> {
        let count = self.entries.len();
        let chosen = match key {
            KeyCode::Enter | KeyCode::Right => self.entries.get(self.selected),
            KeyCode::Char(letter) => self.entries.iter().find(|(own, ..)| *own == letter),
            KeyCode::Up | KeyCode::Down => {
                let step = if key == KeyCode::Up { count - 1 } else { 1 };
                self.selected = (self.selected + step) % count;
                None
            }
            _ => None,
        };
        chosen.map(|(.., action)| action.clone())
    }
}

/// A pop-up, which takes all keys while it is open.
pub enum Overlay {
    Menu(Menu),
    Help,
    /// Lines to read, such as an error and its hint.
    Notice(Vec<String>),
    Search,
    /// With the file's name so far.
    Save(String),
}
