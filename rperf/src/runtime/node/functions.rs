//! Reads a function's name, its script, and where that script's lines end.

use std::sync::Arc;

use foldhash::HashMap;

use super::heap::{Characters, V8Heap, small_integer};
use crate::binary::held::HeldBytes;
use crate::binary::script::ScriptFunction;

pub const LANGUAGE: &str = "JavaScript";

/// A scope with this many variables in its context has a table of their names, and not a word for each.
const MANY_LOCALS: u64 = 75;

/// The bits of a function's flags that are its `FunctionKind`, and the two kinds that are named after their class.
const KIND_MASK: u64 = 31;
const MEMBERS_INITIALIZER: u64 = 24;
const STATIC_INITIALIZER: u64 = 25;

/// A longer script has no lines. The TypeScript compiler has a tenth of these characters and a twentieth of these lines.
const LONGEST_SCRIPT: u64 = 100 << 20;
const MOST_LINES: usize = 4 << 20;

pub struct Script {
    path: String,
    /// The number of its first line.
    first_line: i32,
    /// The position of each line's last character. V8 itself makes such a table only when it needs one.
    ends: Option<Vec<u32>>,
    _held: HeldBytes,
}

#[derive(Clone)]
pub struct JsFunction {
    pub shown: Arc<ScriptFunction>,
    /// `None` for a builtin.
    script: Option<Arc<Script>>,
}

/// One process's functions. Each thread has a heap of its own, whose scripts it numbers.
#[derive(Default)]
pub struct Functions {
    /// By their thread and their id.
    scripts: HashMap<(u32, u64), Arc<Script>>,
    /// By those of their script, and their number in it.
    known: HashMap<(u32, u64, u32), JsFunction>,
    /// The keys that have come since [`Self::settle`], each with whether its script came with it.
    new: Vec<((u32, u64, u32), bool)>,
}

impl JsFunction {
    /// The line of a position in its script, or zero.
    pub fn line(&self, position: u32) -> u32 {
        self.script.as_ref().map_or(0, |script| script.line(position))
    }
}

impl Functions {
    /// A large script takes long to read again, so it stays while a function has needed it since the last time.
    pub fn forget(&mut self) {
        self.scripts.retain(|_, script| Arc::strong_count(script) > 1);
        self.known = HashMap::default();
    }

    /// Keeps what has been read since the last time, or drops it.
    pub fn settle(&mut self, keeps: bool) {
        for (key, with_script) in self.new.drain(..).filter(|_| !keeps) {
            self.known.remove(&key);
            with_script.then(|| self.scripts.remove(&(key.0, key.1)));
        }
    }

    /// Reads a `SharedFunctionInfo`.
    pub fn get(&mut self, heap: V8Heap, tid: u32, function: u64) -> Option<JsFunction> {
        let script = script_of(heap, heap.of_type(function, "TYPE_FUNCTION")?);
        let Some(script) = script else {
            let name = heap.text(heap.field(function, "FUNCTION_NAME")?).unwrap_or_default();
            let shown = ScriptFunction::new(LANGUAGE, name, String::new(), 0)?;
            return Some(JsFunction { shown, script: None });
        };
        let identify = || {
            Some((
                tid,
                heap.field(script, "SCRIPT_ID")?,
                heap.field(function, "FUNCTION_LITERAL")? as u32,
            ))
        };
        let key = identify()?;
        if let Some(known) = self.known.get(&key) {
            return Some(known.clone());
        }
        let own = self
            .scripts
            .get(&(tid, key.1))
            .cloned()
            .or_else(|| Some(Script::read(heap, script)?.into()))?;
        let (name, start) =
            heap.steady(function, heap.layout.get("FUNCTION_NAME"), |it| name_and_start(heap, it))?;
        let kind = heap.field(function, "FUNCTION_FLAGS")? & KIND_MASK;
        // A collection that has moved either object has overwritten its map.
        if script_of(heap, heap.of_type(function, "TYPE_FUNCTION")?) != Some(script)
            || identify() != Some(key)
        {
            return None;
        }
        let line = start.map_or(0, |start| own.line(start));
        let file = own.path.rsplit('/').next().unwrap_or_default();
        let name = match kind {
            MEMBERS_INITIALIZER => "<instance_members_initializer>".into(),
            STATIC_INITIALIZER => "<static_initializer>".into(),
            _ if name.is_empty() => format!("<anonymous {file}:{line}>"),
            _ => name,
        };
        let shown = ScriptFunction::new(LANGUAGE, name, own.path.clone(), line)?;
        self.new.push((key, self.scripts.insert((tid, key.1), Arc::clone(&own)).is_none()));
        Some(self.known.entry(key).or_insert(JsFunction { shown, script: Some(own) }).clone())
    }
}

fn script_of(heap: V8Heap, function: u64) -> Option<u64> {
    let held = heap.field(function, "FUNCTION_SCRIPT")?;
    heap.of_type(held, "TYPE_SCRIPT").or_else(|| {
        heap.of_type(
            heap.field(heap.of_type(held, "TYPE_DEBUG_INFO")?, "DEBUG_INFO_SCRIPT")?,
            "TYPE_SCRIPT",
        )
    })
}

/// A function that has been compiled has a `ScopeInfo` in place of its name. After its variables, that has the
/// name, a number, a name that V8 has inferred, and in older versions the positions.
fn name_and_start(heap: V8Heap, scope: u64) -> Option<(String, Option<u32>)> {
    if heap.of_type(scope, "TYPE_SCOPE").is_none() {
        return Some((heap.text(scope)?, None));
    }
    let slot = |index: u64| heap.at(scope, 8 + 8 * index);
    let locals = u64::try_from(small_integer(slot(heap.layout.get("SCOPE_LOCALS"))?)?).ok()?;
    let first =
        heap.layout.get("SCOPE_VARIABLES") + locals + if locals < MANY_LOCALS { locals } else { 1 };
    let text = |index: u64| {
        heap.steady(scope, 8 + 8 * index, |it| heap.text(it)).filter(|it| !it.is_empty())
    };
    let name = text(first).or_else(|| text(first + 2)).unwrap_or_default();
    let start = match heap.layout.get("SCOPE_START") {
        // A script's own scope has no inferred name.
        0 => small_integer(slot(first + 2)?).or_else(|| small_integer(slot(first + 3)?)),
        offset => small_integer(heap.at(scope, offset)?),
    };
    Some((name, start.and_then(|it| it.try_into().ok())))
}

impl Script {
    fn read(heap: V8Heap, script: u64) -> Option<Self> {
        let text =
            |field: &str| heap.steady(script, heap.layout.get(field), |it| heap.optional_text(it));
        // Bundlers name the code that they evaluate by a `sourceURL` comment.
        let name =
            [text("SCRIPT_NAME")?, text("SCRIPT_URL")?].into_iter().find(|it| !it.is_empty());
        let path = match name.as_ref().and_then(|name| name.strip_prefix("file://")) {
            Some(path) => {
                percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned()
            }
            None => name.unwrap_or_else(|| "<eval>".into()),
        };
        let ends = heap.steady(script, heap.layout.get("SCRIPT_SOURCE"), |it| line_ends(heap, it));
        let first_line =
            small_integer(heap.field(script, "SCRIPT_LINE_OFFSET")?)?.saturating_add(1);
        let held = HeldBytes::take(
            size_of::<Self>() + path.len() + 4 * ends.as_ref().map_or(0, Vec::len),
        )?;
        Some(Self { path, first_line, ends, _held: held })
    }

    fn line(&self, position: u32) -> u32 {
        let before = self.ends.as_ref().map(|ends| ends.partition_point(|&end| end < position));
        before.map_or(0, |before| (before as u32).saturating_add_signed(self.first_line))
    }
}

/// A line ends with CR, LF, both, or one of Unicode's two separators.
fn line_ends(heap: V8Heap, source: u64) -> Option<Vec<u32>> {
    let length = heap.string_length(source).filter(|&length| length <= LONGEST_SCRIPT)?;
    let (mut ends, mut start, mut after_return) = (Vec::new(), 0, None);
    let mut add = |position: usize, character: u16| {
        if character == u16::from(b'\n') && after_return == Some(position) {
            ends.pop();
        }
        after_return = (character == u16::from(b'\r')).then_some(position + 1);
        ends.extend((ends.len() <= MOST_LINES).then_some(position as u32));
    };
    heap.visit(source, 0..length, |piece| match piece {
        Characters::Latin1(bytes) => {
            memchr::memchr2_iter(b'\n', b'\r', bytes)
                .for_each(|at| add(start + at, bytes[at].into()));
            start += bytes.len();
        }
        Characters::Utf16(pairs) => {
            let all = (start..).zip(pairs.iter().copied().map(u16::from_le_bytes));
            all.filter(|(_, it)| matches!(it, 0x0A | 0x0D | 0x2028 | 0x2029))
                .for_each(|(at, it)| add(at, it));
            start += pairs.len();
        }
    })?;
    ends.shrink_to_fit();
    (ends.len() <= MOST_LINES).then_some(ends)
}
