//! The lines of `perf script`.
//!
//! Nothing marks its fields, and `-F` may leave any out. But perf pads each number to a width of its
//! own, which tells a thread from a period, and both from a name that ends in a digit.

/// The least widths of the fields.
const TID: usize = 5;
const PERIOD: usize = 10;
const ADDRESS: usize = 16;

/// The letters of `-F misc`.
const MODES: &str = "KUHGgMESp";

/// The line that starts a sample.
#[derive(Debug, Default, PartialEq)]
pub struct SampleLine<'a> {
    pub comm: &'a str,
    /// The pid and the tid.
    pub ids: Option<[u32; 2]>,
    pub cpu: Option<u32>,
    /// In nanoseconds.
    pub time: Option<u64>,
    pub period: Option<u64>,
    pub event: Option<&'a str>,
    /// Without call chains, the one frame follows on the same line.
    pub frame: Option<&'a str>,
}

#[derive(Debug, PartialEq)]
pub struct FrameLine<'a> {
    pub address: u64,
    pub symbol: Option<&'a str>,
    pub dso: Option<&'a str>,
}

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    start: usize,
    /// With the padding before it, less the space that parts it from the word before.
    width: usize,
}

fn words(line: &str) -> Vec<Word<'_>> {
    let mut end = 0;
    let words = line.split_ascii_whitespace().map(|text| {
        let start = text.as_ptr().addr() - line.as_ptr().addr();
        let width = start + text.len() - std::mem::replace(&mut end, start + text.len()) - 1;
        Word { text, start, width }
    });
    words.collect()
}

impl<'a> SampleLine<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (mut all, mut heading) = (words(line), Self::default());
        let trailing =
            all.iter().position(|word| word.start > 0 && is_trailing(&line[word.start..]));
        let line = trailing.map_or(line, |at| &line[..all[at].start]);
        all.truncate(trailing.unwrap_or(all.len()));
        let frame = find_frame(line, &all);
        heading.frame = frame.map(|at| &line[all[at].start..]);
        let mut words = &all[..frame.unwrap_or(all.len())];
        let timed = words.iter().position(|word| time(word.text).is_some());
        // A name may end in a colon, as that of a tmux server's starts with one.
        let named =
            words.iter().enumerate().skip(timed.map_or(0, |at| at + 1)).position(|(at, word)| {
                word.text.ends_with(':') && (timed.is_some() || at > 0 || words.len() == 1)
            });
        if let Some(at) = timed {
            heading.time = time(words[at].text);
            let mut after = words[at + 1..].iter().map(|word| word.text).peekable();
            heading.period =
                after.next_if(|it| it.parse::<u64>().is_ok()).and_then(|it| it.parse().ok());
            heading.event = after.next().and_then(|word| word.strip_suffix(':'));
            words = &words[..at];
        } else {
            if let Some(at) = named {
                (heading.event, words) = (words[at].text.strip_suffix(':'), &words[..at]);
            } else if let Some(at) = words.windows(2).position(is_data_address) {
                words = &words[..=at];
            }
            let is_alone = words.len() == 1;
            heading.period = take_last(&mut words, |it| {
                it.text.parse().ok().filter(|_| it.width + usize::from(is_alone) >= PERIOD)
            });
        }
        if let [.., before, mode] = words
            && mode.text.chars().all(|letter| MODES.contains(letter))
            && (cpu(before).is_some() || ids(before, false).is_some())
        {
            words = &words[..words.len() - 1];
        }
        heading.cpu = take_last(&mut words, cpu);
        let is_alone = words.len() == 1;
        heading.ids = take_last(&mut words, |word| ids(word, is_alone));
        if let (Some(first), Some(last)) = (words.first(), words.last()) {
            heading.comm = &line[first.start..last.start + last.text.len()];
        }
        heading
    }

    /// Whether it has a field that no other kind of line could be taken for.
    pub fn is_certain(&self) -> bool {
        self.time.is_some() || self.event.is_some() && (self.ids.is_some() || self.period.is_some())
    }

    /// Whether it has nothing but a frame.
    pub fn is_bare(&self) -> bool {
        *self == Self { frame: self.frame, ..Self::default() }
    }
}

impl Word<'_> {
    fn is_address(&self) -> bool {
        self.width >= ADDRESS && address(self.text).is_some()
    }
}

/// The word that starts the sample's own frame. It is the last address, since that of `-F addr` comes first.
fn find_frame(line: &str, words: &[Word]) -> Option<usize> {
    let last = words.iter().rposition(Word::is_address)?;
    let is_apart = |word: &Word| word.start <= 1 || line[..word.start].ends_with("  ");
    if words[..=last].iter().any(|word| word.is_address() && is_apart(word)) {
        return Some(last);
    }
    // A kernel's address fills its field, so one space parts it from a tracepoint's text or from the
    // data's symbol. That text may have addresses too, but does not end in one and a function.
    let follows_fields = words[..last].iter().any(|it| it.text.ends_with(':') || it.is_address());
    let is_function = |name: &str| {
        !name.starts_with(|it: char| it.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it))
    };
    let is_pointer = last + 1 == words.len() && !words[..last].last().is_some_and(Word::is_address);
    let is_frame = words[last].text.starts_with("ff")
        && FrameLine::parse(&line[words[last].start..])
            .is_some_and(|it| it.dso.is_some() || it.symbol.is_none_or(is_function));
    (follows_fields && is_frame && !is_pointer).then_some(last)
}

/// Whether the second of two words is the address of `-F addr`.
fn is_data_address(pair: &[Word]) -> bool {
    // The padding after a tid of one digit makes a period just as wide.
    let is_short_tid = pair[0].text.rsplit_once('/').is_some_and(|(_, tid)| tid.len() == 1);
    pair[1].is_address() && !(is_short_tid && pair[1].width == ADDRESS)
}

fn take_last<T>(words: &mut &[Word], parse: impl FnOnce(&Word) -> Option<T>) -> Option<T> {
    let (last, others) = words.split_last()?;
    parse(last).inspect(|_| *words = others)
}

/// Whether it starts with a field that follows the frames: the instruction or the registers.
pub fn is_trailing(text: &str) -> bool {
    ["ilen: ", "insn: ", "ABI:"].iter().any(|field| text.starts_with(field))
}

fn cpu(word: &Word) -> Option<u32> {
    word.text.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

/// The first word of a line has no space before its padding.
fn ids(word: &Word, is_first: bool) -> Option<[u32; 2]> {
    let id = |text: &str| text.parse::<i32>().ok().map(i32::cast_unsigned);
    match word.text.split_once('/') {
        Some((pid, tid)) => Some([id(pid)?, id(tid)?]),
        None => {
            id(word.text).filter(|_| word.width + usize::from(is_first) >= TID).map(|tid| [tid; 2])
        }
    }
}

/// Drops what `-F symoff` adds to a symbol, and `-F dsoff` to a file.
fn without_offset(text: &str) -> &str {
    text.rsplit_once("+0x").filter(|it| address(it.1).is_some()).map_or(text, |it| it.0)
}

fn time(word: &str) -> Option<u64> {
    let (seconds, fraction) = word.strip_suffix(':')?.split_once('.')?;
    let scale = 10u64.pow(9u32.checked_sub(fraction.len() as u32).filter(|&it| it <= 3)?);
    seconds
        .parse::<u64>()
        .ok()?
        .checked_mul(1_000_000_000)?
        .checked_add(fraction.parse::<u64>().ok()? * scale)
}

fn address(word: &str) -> Option<u64> {
    u64::from_str_radix(word, 16).ok().filter(|_| !word.starts_with('+'))
}

impl<'a> FrameLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (first, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let (address, rest) = (address(first)?, rest.trim_start());
        // A function's parameters are in brackets too, but after no space.
        let starts = ["(/", "([", "(inlined)"].into_iter().filter(|_| rest.ends_with(')'));
        let starts = starts
            .filter_map(|it| rest.rfind(it))
            .chain(rest.rfind('(').filter(|&at| rest[at..].contains('.')));
        let start = starts
            .filter(|&at| rest.ends_with(')') && (at == 0 || rest[..at].ends_with(' ')))
            .min();
        let (symbol, dso) = start.map_or((rest, None), |at| {
            (rest[..at].trim_end(), Some(&rest[at + 1..rest.len() - 1]))
        });
        let (symbol, dso) = (without_offset(symbol), dso.map(without_offset));
        Some(Self {
            address,
            symbol: Some(symbol).filter(|it| !["", "[unknown]"].contains(it)),
            dso,
        })
    }
}

/// The line of `-F srcline` below a frame: its file and line if they are known, and whether it is inlined.
pub fn source(line: &str) -> Option<(Option<(&str, u32)>, bool)> {
    let text = line.strip_prefix("  ").filter(|it| !it.starts_with(' '))?.trim_end();
    let (text, is_inlined) = text.strip_suffix(" (inlined)").map_or((text, false), |it| (it, true));
    if text.contains("  ") {
        return None;
    } else if text.ends_with(']') && !text.contains(' ') {
        return Some((None, is_inlined));
    }
    let (file, number) = text.rsplit_once(':')?;
    Some((Some((file, number.parse().ok()?)).filter(|it| it.1 > 0), is_inlined))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_tell_a_name_a_thread_and_a_period_apart() {
        let fields = |line: &'static str| {
            let it = SampleLine::parse(line);
            (it.comm, it.ids.map(|ids| ids[1]), it.period, it.event)
        };
        assert_eq!(
            fields("Worker 1    77 cycles:u: "),
            ("Worker 1", Some(77), None, Some("cycles:u"))
        );
        assert_eq!(
            fields("Worker 1      77777 cycles: "),
            ("Worker 1", None, Some(77777), Some("cycles"))
        );
        assert_eq!(fields("Worker 1     5.000001: "), ("Worker 1", None, None, None));
        let switch =
            "tmux: server     7/9     [001]     5.000001: sched:sched_switch: prev_pid=7 a: 3";
        assert_eq!(fields(switch), ("tmux: server", Some(9), None, Some("sched:sched_switch")));
        let flat = SampleLine::parse("              dd     9  ffffffff81000010 add (/x)");
        assert_eq!((flat.comm, flat.frame), ("dd", Some("ffffffff81000010 add (/x)")));
        let of_data =
            SampleLine::parse("dd     9           601040 table (/x) ffffffff81000010 add (/x)");
        assert_eq!((of_data.comm, of_data.frame), (flat.comm, flat.frame));
        let of_kernel =
            SampleLine::parse("dd     9 ffff888000601040 [unknown] ffffffff81000010 add (/x)");
        assert_eq!((of_kernel.comm, of_kernel.frame), (flat.comm, flat.frame));
        let of_pointer = "dd     9     5.000001: a:b: work ffff888000601040 function=add";
        assert_eq!(SampleLine::parse(of_pointer).frame, None);
    }

    #[test]
    fn brackets_in_a_name_are_not_its_file() {
        let fields = |line: &'static str| FrameLine::parse(line).map(|it| (it.symbol, it.dso));
        assert_eq!(
            fields("\t1f f(int) const+0x1 (/a (deleted))"),
            Some((Some("f(int) const"), Some("/a (deleted)")))
        );
        assert_eq!(
            fields("\t1f call<void (*)(int)>(long)"),
            Some((Some("call<void (*)(int)>(long)"), None))
        );
        assert_eq!(fields("\t1f f+0x1 (/a+0x1f)"), Some((Some("f"), Some("/a"))));
        assert_eq!(fields("\t0 [unknown] ([unknown])"), Some((None, Some("[unknown]"))));
    }
}
