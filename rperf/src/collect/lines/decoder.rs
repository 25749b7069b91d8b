//! Turns the kernel's records into lines.

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use nix::errno::Errno;
use nix::libc::AT_FDCWD;
use rperf_common::trace::line::{CALL_NUMBER, LineHead, SYSTEM_CALL};
use rperf_common::trace::plan::IS_32_BIT;
use rperf_common::trace::site::RESULT;

use super::files::OpenPaths;
use super::flags::Spelling;
use crate::base::text::until_zero;
use crate::base::units::{Pid, Timestamp};
use crate::collect::hist::{array, device};
use crate::collect::trace::system_calls::{self, SystemCall};
use crate::collect::trace::{Field, FieldKind, Trace};
use crate::model::line::{CallOutcome, TraceLine, Value};

/// The kernel's own errors, from 512 on. A call that gives one is started again, or fails with `EINTR`.
const RESTARTS: [&str; 5] =
    ["ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"];

struct Parameter {
    name: Rc<str>,
    field: Field,
    is_descriptor: bool,
    spelling: Option<Spelling>,
}

/// A system call, or one site.
struct Shape {
    name: Rc<str>,
    parameters: Vec<Parameter>,
}

pub struct LineDecoder {
    sites: Vec<Shape>,
    calls: HashMap<u64, Shape>,
    pub files: OpenPaths,
}

impl Shape {
    fn new(name: &str, fields: &[Field], is_call: bool) -> Self {
        let parameters = fields.iter().map(|field| Parameter {
            name: field.name.as_str().into(),
            field: field.clone(),
            is_descriptor: is_call && system_calls::is_descriptor(field),
            spelling: Spelling::of(name, &field.name).filter(|_| is_call),
        });
        Self { name: name.into(), parameters: parameters.collect() }
    }
}

impl LineDecoder {
    pub fn new(trace: &Trace, calls: &[SystemCall]) -> Self {
        let sites = trace.sites.all.iter().map(|site| {
            Shape::new(&trace.sites.names[site.shape.name as usize], &site.fields, false)
        });
        let calls =
            calls.iter().map(|it| (it.number.into(), Shape::new(it.name, &it.parameters, true)));
        Self { sites: sites.collect(), calls: calls.collect(), files: OpenPaths::default() }
    }

    /// The arguments of a call that are strings, by index.
    pub fn strings_of(&self, number: u64) -> impl Iterator<Item = usize> {
        let fields =
            self.calls.get(&number).into_iter().flat_map(|it| &it.parameters).map(|it| &it.field);
        fields.filter(|it| it.shape == FieldKind::Text).map(|it| it.operand.offset as usize / 8)
    }

    /// `text` has the strings that follow the head.
    pub fn line(&mut self, head: &LineHead, text: &[u8], started: Timestamp) -> Option<TraceLine> {
        let number = head.values[CALL_NUMBER];
        let shape = if head.site == SYSTEM_CALL {
            self.calls.entry(number).or_insert_with(|| {
                let name = system_calls::name(number);
                let name =
                    if number & IS_32_BIT == 0 { format!("syscall_{name}") } else { name.into() };
                Shape::new(&name, &system_calls::unknown_parameters(), false)
            })
        } else {
            self.sites.get(head.site as usize)?
        };
        let mut strings = text.split(|&byte| byte == 0);
        let arguments = shape.parameters.iter().map(|parameter| {
            let index = parameter.field.operand.offset as usize / 8;
            let (word, descriptor) =
                (head.values[index], (head.values[index] as u32).cast_signed());
            let value = match parameter.spelling {
                _ if head.strings >> index & 1 != 0 => {
                    Value::Text(strings.next().unwrap_or_default().into())
                }
                _ if parameter.is_descriptor && descriptor == AT_FDCWD => {
                    Value::Symbolic("CWD".into())
                }
                _ if parameter.is_descriptor => {
                    Value::Descriptor(descriptor, self.files.get(head.files[index]))
                }
                Some(spelling) => Value::Symbolic(spelling.spell(word)),
                None => value(&parameter.field, word),
            };
            (Rc::clone(&parameter.name), value)
        });
        Some(TraceLine {
            time: Timestamp(head.start).since(started),
            comm: until_zero(&head.comm).into(),
            pid: Pid(head.pid),
            tid: Pid(head.tid),
            arguments: arguments.collect(),
            outcome: if head.site == SYSTEM_CALL {
                outcome(&shape.name, head)
            } else {
                CallOutcome::Hit
            },
            name: Rc::clone(&shape.name),
            frames: Vec::new(),
        })
    }
}

fn value(field: &Field, word: u64) -> Value {
    let unused = 64 - 8 * field.operand.size.clamp(1, 8);
    match field.shape {
        FieldKind::Address | FieldKind::Text => Value::Address(word),
        FieldKind::Device => Value::Symbolic(device(word).into()),
        FieldKind::Array { element, is_signed } => {
            let bytes = &word.to_ne_bytes()[..field.operand.size.min(8) as usize];
            Value::Symbolic(array(bytes, element, is_signed).into())
        }
        _ if field.is_signed() => Value::Number(((word << unused).cast_signed() >> unused).into()),
        _ => Value::Number((word << unused >> unused).into()),
    }
}

fn outcome(call: &str, head: &LineHead) -> CallOutcome {
    let (time, word) = (Duration::from_nanos(head.end - head.start), head.values[RESULT]);
    match (call, word.cast_signed()) {
        ("exit" | "exit_group", _) => CallOutcome::Final,
        // It gives whatever the register held when the signal came.
        ("rt_sigreturn", result) => CallOutcome::Returned(time, Value::Number(result.into())),
        (_, result @ -4095..0) => {
            let (number, known) = (-result as i32, Errno::from_raw(-result as i32));
            let (name, meaning): (Cow<str>, _) = match RESTARTS
                .get((result.unsigned_abs() as usize).wrapping_sub(512))
            {
                Some(&name) => (name.into(), "Interrupted by a signal"),
                None if known == Errno::UnknownErrno => (format!("E{number}").into(), known.desc()),
                None => (format!("{known:?}").into(), known.desc()),
            };
            CallOutcome::Failed(time, number, name, meaning)
        }
        ("mmap" | "mremap" | "brk" | "shmat", _) => {
            CallOutcome::Returned(time, Value::Address(word))
        }
        (_, result) => CallOutcome::Returned(time, Value::Number(result.into())),
    }
}
