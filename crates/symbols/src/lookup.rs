//! Looks addresses up in DWARF, or else in a symbol table.

use std::borrow::Cow;
use std::io::Read;

use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection, ObjectSymbol, SymbolKind};
use rtl_store::KernelName;

use crate::files::{ElfFile, Files};

#[derive(Default)]
pub(crate) struct Place {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// For each address, the function that holds it and then those inlined there, outermost first.
pub(crate) fn look_up(files: &Files, addresses: &[u64]) -> Vec<Vec<Place>> {
    let [binary, debug, supplement] =
        [&files.binary, &files.debug, &files.supplement].map(|file| file.as_ref().and_then(ElfFile::parse));
    let symbols = Symbols::of(debug.iter().chain(&binary));
    let (sections, more_sections) =
        (sections_of(debug.as_ref().or(binary.as_ref())), sections_of(supplement.as_ref()));
    let dwarf = sections.borrow_with_sup(Some(&more_sections), |bytes| EndianSlice::new(bytes, LittleEndian));
    let context = Context::from_dwarf(dwarf).ok();
    let places_at = |&address: &u64| {
        let mut places =
            context.as_ref().and_then(|context| from_dwarf(context, address)).unwrap_or_default();
        places.resize_with(places.len().max(1), Place::default);
        // DWARF may have the last part of a name, `run` for `Model::run`, or an inner one, `__GI___nanosleep`.
        let is_poor = places[0].function.as_ref().is_none_or(|name| name.starts_with("__"));
        if let Some(symbol) = symbols.at(address).filter(|name| name.starts_with("_Z") || is_poor) {
            places[0].function = Some(readable(symbol));
        }
        places
    };
    addresses.iter().map(places_at).collect()
}

fn from_dwarf(context: &Context<EndianSlice<LittleEndian>>, address: u64) -> Option<Vec<Place>> {
    let mut frames = context.find_frames(address).skip_all_loads().ok()?;
    let mut places = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        places.push(Place {
            function: name.map(|name| readable(&name)),
            file: frame.location.as_ref().and_then(|it| it.file).map(String::from),
            // Line 0 is that of code which the compiler merged from several lines.
            line: frame.location.and_then(|it| it.line).filter(|&line| line != 0),
        });
    }
    places.reverse();
    Some(places)
}

fn sections_of<'f>(file: Option<&object::File<'f>>) -> DwarfSections<Cow<'f, [u8]>> {
    let content = |id: SectionId| {
        // These two are large, and say where variables are.
        let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let stored = file.filter(|_| is_needed)?.section_by_name(id.name())?.compressed_data().ok()?;
        let mut bytes = Vec::new();
        match stored.format {
            CompressionFormat::None => return Some(Cow::Borrowed(stored.data)),
            CompressionFormat::Zlib => {
                flate2::read::ZlibDecoder::new(stored.data).read_to_end(&mut bytes).ok()?
            }
            _ => ruzstd::decoding::StreamingDecoder::new(stored.data).ok()?.read_to_end(&mut bytes).ok()?,
        };
        Some(Cow::Owned(bytes))
    };
    DwarfSections::load(|id| Ok::<_, ()>(content(id).unwrap_or_default())).unwrap_or_default()
}

/// Start, end and name, sorted.
struct Symbols<'f>(Vec<(u64, u64, &'f str)>);

impl<'f> Symbols<'f> {
    fn of<'a>(files: impl Iterator<Item = &'a object::File<'f>>) -> Self
    where
        'f: 'a,
    {
        let all = files.flat_map(|file| file.symbols().chain(file.dynamic_symbols()));
        let functions = all.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut symbols: Vec<_> = functions
            .filter_map(|it| Some((it.address(), it.address().checked_add(it.size())?, it.name().ok()?)))
            .collect();
        // Of several names for one function, the shortest is usually the public one.
        symbols.sort_unstable_by_key(|&(start, _, name)| (start, name.len(), name));
        symbols.dedup_by_key(|symbol| symbol.0);
        Self(symbols)
    }

    /// In a stripped binary, the nearest symbol that does not hold the address is another function's.
    fn at(&self, address: u64) -> Option<&'f str> {
        let &(_, end, name) = self.0[..self.0.partition_point(|symbol| symbol.0 <= address)].last()?;
        (address < end).then_some(name)
    }
}

/// Without arguments, and without what marks a compiler's copy or a version: `.cold`, `@GLIBC_2.34`.
fn readable(symbol: &str) -> String {
    match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => {
            let plain = symbol.split(['.', '@']).next().filter(|plain| !plain.is_empty());
            KernelName::from_symbol(plain.unwrap_or(symbol)).name
        }
    }
}
