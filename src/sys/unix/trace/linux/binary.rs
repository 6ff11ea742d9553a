//! What unwinding needs of a program or library: its call frame tables and its symbols.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use gimli::{
    BaseAddresses, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, NativeEndian,
    UnwindSection,
};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use parking_lot::Mutex;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Addresses here are those that the file states, wherever it is loaded.
pub struct Binary {
    /// Each segment's part of the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    eh_frame: Vec<u8>,
    /// A sorted index of `eh_frame`. Static programs may lack it.
    eh_frame_hdr: Vec<u8>,
    pub bases: BaseAddresses,
    /// By address.
    functions: Vec<Function>,
}

struct Function {
    addresses: Range<u64>,
    symbol: String,
}

impl Binary {
    /// Each file is read once, since a reduction meets the same few in every crash.
    pub fn open(path: &Path) -> Option<Arc<Self>> {
        type Version = (u64, u64, i64, i64);
        static READ: Mutex<BTreeMap<Version, Option<Arc<Binary>>>> = Mutex::new(BTreeMap::new());
        let file = std::fs::metadata(path).ok()?;
        let version = (file.dev(), file.ino(), file.ctime(), file.ctime_nsec());
        let mut read = READ.lock();
        read.entry(version)
            .or_insert_with(|| Self::read(path).map(Arc::new))
            .clone()
    }

    fn read(path: &Path) -> Option<Self> {
        let contents = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&contents).ok()?;
        let section = |name| {
            let section = file.section_by_name(name)?;
            Some((section.address(), section.data().ok()?.to_vec()))
        };
        let (eh_frame_address, eh_frame) = section(".eh_frame").unwrap_or_default();
        let (hdr_address, eh_frame_hdr) = section(".eh_frame_hdr").unwrap_or_default();

        let mut segments = Vec::new();
        for segment in file.segments() {
            let (start, size) = segment.file_range();
            segments.push((start..start.saturating_add(size), segment.address()));
        }
        let mut functions = Vec::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            if let (SymbolKind::Text, 1.., Ok(name)) = (symbol.kind(), symbol.size(), symbol.name())
            {
                functions.push(Function {
                    addresses: symbol.address()..symbol.address().saturating_add(symbol.size()),
                    symbol: name.into(),
                });
            }
        }
        functions.sort_by_key(|function| function.addresses.start);
        Some(Self {
            segments,
            eh_frame,
            eh_frame_hdr,
            bases: BaseAddresses::default()
                .set_eh_frame(eh_frame_address)
                .set_eh_frame_hdr(hdr_address),
            functions,
        })
    }

    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        let (part, address) = self
            .segments
            .iter()
            .find(|(part, _)| part.contains(&file_offset))?;
        address.checked_add(file_offset - part.start)
    }

    pub fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.eh_frame, NativeEndian)
    }

    /// The table entry of the function that holds the address. Stripping leaves these.
    pub fn entry_at(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let (frames, bases) = (self.eh_frame(), &self.bases);
        let header = EhFrameHdr::new(&self.eh_frame_hdr, NativeEndian).parse(bases, 8);
        let entry = match header.as_ref().ok().and_then(|header| header.table()) {
            Some(index) => index.fde_for_address(&frames, bases, address, EhFrame::cie_from_offset),
            None => frames.fde_for_address(bases, address, EhFrame::cie_from_offset),
        };
        entry.ok()
    }

    pub fn function_at(&self, address: u64) -> Option<String> {
        let after = self
            .functions
            .partition_point(|function| function.addresses.start <= address);
        let function = self.functions[..after].last()?;
        function
            .addresses
            .contains(&address)
            .then(|| demangle(&function.symbol))
    }
}

fn demangle(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    // Compilers name the parts and copies of a function `f.cold` or `f.isra.0`.
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    if !symbol.starts_with("_Z") {
        return symbol.into();
    }
    let name = cpp_demangle::Symbol::new(symbol).ok();
    name.and_then(|name| name.demangle().ok())
        .unwrap_or_else(|| symbol.into())
}
