//! Tables beside gimli's own evaluation, on the libraries that the compilers link with.

use std::collections::HashMap;
use std::process::Command;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, Encoding, EvaluationResult, LittleEndian, Location,
    Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, UnwindTableRow, Value,
    Vendor,
};
use proptest::test_runner::RngSeed;
use rperf_common::hash::mix;
use rperf_common::unwind::rule::{how, kind};
use rperf_common::unwind::{Frame, Memory, WalkEnd, step};

use super::expression::Bytes;
use proptest::prelude::*;

use super::*;

/// Each word is a hash of its address, so two values are equal only if they were read alike.
struct Noise;

impl Memory for Noise {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        for (word, address) in into.chunks_mut(8).zip((address..).step_by(8)) {
            word.copy_from_slice(&word_at(address).to_ne_bytes());
        }
        Some(())
    }
}

fn word_at(address: u64) -> u64 {
    mix(1, address) >> 20
}

fn leaf(architecture: &Architecture, ip: u64) -> Frame {
    let mut frame: Frame = bytemuck::zeroed();
    frame.values = std::array::from_fn(|register| mix(2, register as u64) >> 32);
    frame.values[architecture.ip] = ip;
    frame.begin(8);
    frame
}

/// The caller's instruction, stack and frame pointers, and its base register.
type Caller = [Option<u64>; 4];

fn by_rule(rule: &Rule, architecture: &Architecture, ip: u64) -> Result<Caller, WalkEnd> {
    let mut frame = leaf(architecture, ip);
    step(&mut frame, rule, &Noise, architecture, u64::MAX)?;
    let [sp, fp, base] = [architecture.sp, architecture.fp, architecture.base]
        .map(|register| frame.get(register, &Noise).ok());
    Ok([Some(frame.values[architecture.ip]), sp, fp, base])
}

struct Reference<'a> {
    section: EhFrame<Bytes<'a>>,
    architecture: &'static Architecture,
}

impl Reference<'_> {
    fn evaluate(&self, row: &UnwindTableRow<usize>, link: Register, ip: u64) -> Option<Caller> {
        let own = self.architecture;
        let frame = leaf(own, ip);
        let value = |register: Register| frame.values[own.from_dwarf[register.0 as usize] as usize];
        let cfa = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                value(register).wrapping_add_signed(offset)
            }
            CfaRule::Expression(expression) => self.compute(expression, None, value)?,
        };
        let restored = |register: Register, unchanged: u64| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(unchanged),
            Some(RegisterRule::Offset(offset)) => Some(word_at(cfa.wrapping_add_signed(offset))),
            Some(RegisterRule::Register(other)) => Some(value(other)),
            Some(RegisterRule::Expression(it)) => self.compute(it, Some(cfa), value).map(word_at),
            _ => None,
        };
        let [sp, fp, base] = [own.sp, own.fp, own.base].map(|register| {
            Register(own.from_dwarf.iter().position(|&it| it as usize == register).unwrap() as u16)
        });
        // The one row that is put right: see the machine.
        let forgotten = if row.register(link) == Some(RegisterRule::Offset(8)) { 16 } else { 0 };
        let sp = restored(sp, cfa + forgotten);
        let [link, fp, base] = [link, fp, base].map(|it| restored(it, value(it)));
        Some([link, sp, fp, base])
    }

    fn compute(
        &self,
        expression: UnwindExpression<usize>,
        initial: Option<u64>,
        value: impl Fn(Register) -> u64,
    ) -> Option<u64> {
        let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
        let mut evaluation = expression.get(&self.section).unwrap().evaluation(encoding);
        initial.inspect(|&initial| evaluation.set_initial_value(initial));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(value(register)))
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(word_at(address)))
                }
                _ => break,
            };
        }
        let Location::Address { address } = evaluation.result()[0].location else { return None };
        Some(address)
    }
}

/// Calls `check` with the ends of each row, its function's start, and what gimli makes of it.
fn for_each_row(
    file: &[u8],
    architecture: &'static Architecture,
    mut check: impl FnMut(u64, u64, Option<Caller>),
) {
    let (address, bytes) = Image::read(file).unwrap().eh_frames().unwrap()[0];
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_vendor(Vendor::AArch64);
    let reference = Reference { section, architecture };
    let bases = BaseAddresses::default().set_eh_frame(address);
    let (mut entries, mut context) = (section.entries(&bases), UnwindContext::new());
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(function) = entry else { continue };
        let function = function.parse(EhFrame::cie_from_offset).unwrap();
        let link = function.cie().return_address_register();
        let mut rows = function.rows(&section, &bases, &mut context).unwrap();
        while let Some(row) = rows.next_row().unwrap() {
            let addresses = row.start_address()..row.end_address().min(function.end_address());
            // An expression may depend on the instruction, as that of a PLT does.
            let is_plain = matches!(row.cfa(), CfaRule::RegisterAndOffset { .. });
            let ends = [addresses.start, addresses.end.wrapping_sub(1)];
            let chosen: Vec<u64> =
                if is_plain && !addresses.is_empty() { ends.into() } else { addresses.collect() };
            for ip in chosen {
                check(ip, function.initial_address(), reference.evaluate(row, link, ip));
            }
        }
    }
}

fn table_cache(architecture: &str, name: &str) -> Vec<u8> {
    let is_own = architecture == std::env::consts::ARCH;
    let compiler = if is_own { "g++".to_owned() } else { format!("{architecture}-linux-gnu-g++") };
    let found = Command::new(&compiler).arg(format!("-print-file-name={name}")).output();
    let found =
        found.unwrap_or_else(|_| panic!("this test needs {compiler}: run `cargo xtask test`"));
    std::fs::read(String::from_utf8(found.stdout).unwrap().trim()).unwrap()
}

#[test]
fn every_row_of_the_system_libraries_equals_gimlis_evaluation() {
    for (architecture, machine, loader) in [
        (&X86_64, "x86_64", "ld-linux-x86-64.so.2"),
        (&AARCH64, "aarch64", "ld-linux-aarch64.so.1"),
    ] {
        for name in [loader, "libc.so.6", "libstdc++.so.6"] {
            let file = table_cache(machine, name);
            let (table, image) =
                (UnwindTable::read(&file[..], None).unwrap(), Image::read(&file[..]).unwrap());
            let (mut rows, mut unsupported) = (0, 0);
            for_each_row(&file, architecture, |ip, function, expected| {
                let rule = table.rule(image.layout.offsets_from(ip).unwrap().start);
                rows += 1;
                match by_rule(rule, architecture, ip) {
                    Err(WalkEnd::UnsupportedRule) => unsupported += 1,
                    Err(WalkEnd::Whole) => {
                        assert!(expected.unwrap()[0].is_none() || image.entry() == Some(function));
                    }
                    found => assert_eq!(found.ok(), expected, "{machine} {name} at {ip:#x}"),
                }
            });
            assert!(rows > 1000 && unsupported * 1000 < rows, "{name}: {unsupported} of {rows}");
        }
    }
}

/// musl has no tables to compare with, but the same compiler has built the loader's code.
#[test]
fn rules_that_are_traced_from_code_equal_the_compilers() {
    assert_traces_are_right(&X86_64, &table_cache("x86_64", "ld-linux-x86-64.so.2"));
    assert_traces_are_right(&AARCH64, &table_cache("aarch64", "ld-linux-aarch64.so.1"));
}

fn assert_traces_are_right(architecture: &'static Architecture, file: &[u8]) {
    let image = Image::read(file).unwrap();
    let mut builder = TableBuilder::new(&image.layout).unwrap();
    inferred::add(&image, false, architecture, &mut builder).unwrap();
    let traced = UnwindTable { blocks: builder.pack().unwrap() };
    let mut verdicts: HashMap<&str, Vec<u64>> = HashMap::new();
    let truth = UnwindTable::read(file, None).unwrap();
    for_each_row(file, architecture, |ip, _, _| {
        let offset = image.layout.offsets_from(ip).unwrap().start;
        let (rule, right) = (traced.rule(offset), truth.rule(offset));
        // In an epilogue it is back in its register, and still in the frame too.
        let hows = (rule.return_address.how, right.return_address.how);
        let agrees = rule.return_address == right.return_address
            || hows == (how::IN_REGISTER, how::IN_FRAME);
        // One may go by the stack pointer and the other by the frame pointer.
        let verdict = match (rule.kind, right.kind) {
            (kind::NONE | kind::UNLINKED | kind::UNSUPPORTED, _) => "absent",
            (kind::FRAME, kind::FRAME) if rule.register != right.register => "other",
            (own, other) if (own, rule.offset) == (other, right.offset) && agrees => "right",
            _ => "wrong",
        };
        verdicts.entry(verdict).or_default().push(ip);
    });
    let count = |verdict: &str| verdicts.get(verdict).map_or(0, Vec::len);
    assert!(count("right") > 5 * count("absent"), "{} of {}", count("absent"), count("right"));
    assert_eq!(verdicts.get("wrong"), None, "{:x?}", verdicts.get("wrong"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

    #[test]
    fn a_damaged_file_gives_no_table_or_one_of_its_own_size(
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..60),
    ) {
        let mut bytes = own_vdso().unwrap();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(table) = UnwindTable::read(&bytes[..], None) {
            prop_assert!(size_of_val(&table.blocks[..]) < 8 << 20);
            for offset in (0..bytes.len() as u64).step_by(16) {
                prop_assert!(by_rule(table.rule(offset), NATIVE, offset) != Err(WalkEnd::Waiting));
            }
        }
    }
}
