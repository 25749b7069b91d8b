//! The tables in which HotSpot describes its own structures, for debuggers.

use std::ffi::CStr;

use foldhash::HashMap;
use rperf_common::runtime::jit::hotspot::{FIELDS, address};
use rperf_common::runtime::jit::{JAVA, Reader};

use crate::binary::script::JitFile;
use crate::runtime::peek::Peek;
use crate::runtime::unit::reader_for;

/// Each table has under a thousand.
const MOST_ENTRIES: u64 = 8192;

/// The types whose entries are kept.
const TYPES: [&str; 21] = [
    "AbstractInterpreter",
    "Abstract_VM_Version",
    "ClassLoaderDataGraph",
    "CodeBlob",
    "CodeCache",
    "CodeHeap",
    "CollectedHeap",
    "CompiledMethod",
    "ConstMethod",
    "ConstantPool",
    "GrowableArray<int>",
    "HeapBlock",
    "InstanceKlass",
    "Klass",
    "Method",
    "StubQueue",
    "StubRoutines",
    "Symbol",
    "Universe",
    "VirtualSpace",
    "nmethod",
];

/// Once it is generated, the interpreter gives back all of its buffer but for so many bytes.
const MOST_SPARE: u32 = 1024;

/// The size of each type, the offset of each `Type::field`, and the address of each static one.
pub struct VmStructs(pub Lookup);

type Lookup = Box<dyn Fn(&str) -> Option<u64> + Send>;

impl VmStructs {
    pub fn read(file: &JitFile, base: u64, memory: Peek) -> Option<Self> {
        let variable = |name: &str| memory.word(base, *file.facts.get(name)?);
        let text = |entry: u64, offset: u64| {
            let bytes: [u8; 64] = memory.get(memory.word(entry, offset)?, 0)?;
            Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.to_owned())
        };
        let entries = |table: &str| {
            let (first, stride) =
                (variable(&format!("{table}s"))?, variable(&format!("{table}EntryArrayStride"))?);
            let name = variable(&format!("{table}EntryTypeNameOffset"))?;
            let all =
                (0..MOST_ENTRIES).map(move |index| first.wrapping_add(index.wrapping_mul(stride)));
            let all =
                all.take_while(move |&entry| memory.word(entry, name).is_some_and(|it| it != 0));
            let is_kept =
                |name: &String| TYPES.iter().any(|it| name.split("::").next() == Some(it));
            Some(all.filter_map(move |entry| Some((entry, text(entry, name).filter(is_kept)?))))
        };
        let [name, is_static, offset, address] = ["FieldName", "IsStatic", "Offset", "Address"]
            .map(|it| variable(&format!("StructEntry{it}Offset")));
        let fields = entries("Struct")?.filter_map(|(entry, owner)| {
            let place = if memory.get::<u32>(entry, is_static?)? == 0 { offset } else { address };
            Some((format!("{owner}::{}", text(entry, name?)?), memory.word(entry, place?)?))
        });
        let size = variable("TypeEntrySizeOffset")?;
        let sizes =
            entries("Type")?.filter_map(|(entry, name)| Some((name, memory.word(entry, size)?)));
        let all: HashMap<String, u64> = fields.chain(sizes).collect();
        Some(Self(Box::new(move |name| all.get(name).copied())))
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.0(name)
    }

    /// The first of some names that this version has.
    pub fn any(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.get(name))
    }

    /// From version 23 on, a blob has offsets where it had addresses.
    pub fn has_offsets(&self) -> bool {
        self.get("CodeBlob::_code_begin").is_none()
    }

    /// A reader that has the layout, but no addresses. `None` for an unknown version.
    pub fn reader(&self, memory: Peek) -> Option<Box<Reader>> {
        let heaps = memory.word(self.get("CodeCache::_heaps")?, 0)?;
        let heap = memory.word(memory.word(heaps, self.get("GrowableArray<int>::_data")?)?, 0)?;
        let segment_bits: u32 = memory.get(heap, self.get("CodeHeap::_log2_segment_size")?)?;
        let in_blob = |names: &[&str]| self.any(names)?.checked_add(self.get("HeapBlock")?);
        let value = |name: &str| match name {
            "SEGMENT_BITS" => Some(segment_bits.into()),
            "BLOCK_SIZE" => self.get("HeapBlock"),
            "BLOCK_IS_USED" => self.get("HeapBlock::Header::_used"),
            "HEADER_BYTES" => in_blob(&["nmethod"]),
            "BLOB_SIZE" => in_blob(&["CodeBlob::_size"]),
            "BLOB_NAME" => in_blob(&["CodeBlob::_name"]),
            "BLOB_HEADER_SIZE" => in_blob(&["CodeBlob::_header_size"]),
            "BLOB_FRAME_WORDS" => in_blob(&["CodeBlob::_frame_size"]),
            "BLOB_FRAME_COMPLETE" => in_blob(&["CodeBlob::_frame_complete_offset"]),
            "HAS_OFFSETS" => Some(self.has_offsets().into()),
            "BLOB_CODE" => in_blob(&["CodeBlob::_code_begin", "CodeBlob::_code_offset"]),
            "NMETHOD_SIZE" => self.get("nmethod"),
            "NMETHOD_ID" => in_blob(&["nmethod::_compile_id"]),
            "NMETHOD_DEOPT_HANDLER" => {
                in_blob(&["CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset"])
            }
            "NMETHOD_HANDLE_DEOPT_HANDLER" => in_blob(&[
                "CompiledMethod::_deopt_mh_handler_begin",
                "nmethod::_deopt_mh_handler_offset",
            ]),
            "NMETHOD_ORIGINAL_PC" => in_blob(&["nmethod::_orig_pc_offset"]),
            "METHOD_CONSTANTS" => self.get("Method::_constMethod"),
            "CONSTANTS_POOL" => self.get("ConstMethod::_constants"),
            "CONSTANTS_NAME" => self.get("ConstMethod::_name_index"),
            "POOL_CLASS" => self.get("ConstantPool::_pool_holder"),
            "POOL_SIZE" => self.get("ConstantPool"),
            "CLASS_NAME" => self.get("Klass::_name"),
            "SYMBOL_LENGTH" => self.get("Symbol::_length"),
            "SYMBOL_BODY" => self.any(&["Symbol::_body", "Symbol::_body[0]"]),
            _ => None,
        };
        reader_for(JAVA, FIELDS, value)
    }

    /// Whether the interpreter has been generated, which comes after the heaps and the call stub.
    pub fn has_started(&self, memory: Peek) -> Option<bool> {
        let queue = memory.word(self.get("AbstractInterpreter::_code")?, 0)?;
        let (limit, end) =
            (self.get("StubQueue::_buffer_limit")?, self.get("StubQueue::_queue_end")?);
        let sizes = memory.get::<u32>(queue, limit).zip(memory.get::<u32>(queue, end));
        Some(sizes.is_some_and(|(limit, end)| end > 0 && limit.wrapping_sub(end) < MOST_SPARE))
    }

    pub fn addresses(&self, memory: Peek) -> Option<[u64; 16]> {
        let follow = |address: u64, name: &str| memory.word(address, self.get(name)?);
        let mut all = [0; 16];
        let queue = follow(0, "AbstractInterpreter::_code")?;
        let start = follow(queue, "StubQueue::_stub_buffer")?;
        let length = follow(queue, "StubQueue::_buffer_limit")? as u32;
        all[address::INTERPRETER..][..2]
            .copy_from_slice(&[start, start.wrapping_add(length.into())]);
        all[address::CODE..][..2].copy_from_slice(&[
            follow(0, "CodeCache::_low_bound")?,
            follow(0, "CodeCache::_high_bound")?,
        ]);
        all[address::CALL_STUB_RETURN] = follow(0, "StubRoutines::_call_stub_return_address")?;
        all[address::COLLECTIONS] = follow(0, "Universe::_collectedHeap")?
            .wrapping_add(self.get("CollectedHeap::_total_collections")?);
        all[address::LOADERS] = self.get("ClassLoaderDataGraph::_head")?;

        // Every kind of array starts with its length.
        let heaps = follow(0, "CodeCache::_heaps")?;
        let count =
            Some(memory.get::<u32>(heaps, 0)? as usize).filter(|&it| it <= address::MOST_HEAPS)?;
        for (index, words) in (0..).zip(all[address::HEAPS..].as_chunks_mut().0).take(count) {
            let heap = memory.word(follow(heaps, "GrowableArray<int>::_data")?, 8 * index)?;
            let bound = |space: &str, end: &str| follow(heap.wrapping_add(self.get(space)?), end);
            *words = [
                bound("CodeHeap::_memory", "VirtualSpace::_low_boundary")?,
                bound("CodeHeap::_memory", "VirtualSpace::_high_boundary")?,
                bound("CodeHeap::_segmap", "VirtualSpace::_low_boundary")?,
            ];
        }
        Some(all)
    }
}
