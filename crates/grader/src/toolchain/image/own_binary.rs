//! Lets our own binary start inside an image that has another C library, or none.
//!
//! A copy of it is told to use the host's loader and libraries, which are mounted under `/holdback`. Unlike a
//! wrapper, that needs no shell, and leaves its arguments and its children's variables as they are.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use holdback_sandbox::{Linkage, Mount};

use crate::bench::HELPER;
use crate::cache::{Cache, Entry};
use crate::fault::{During, Fault};
use crate::files;
use crate::toolchain::probe::stamp;

/// Both must fit where the loader's name was: 25 bytes with musl, and more with glibc.
const LOADER: &str = "/holdback/l";
const LIBRARIES: &str = "/holdback/so";
const OURS: &str = "/proc/self/exe";
const COPY: &str = "holdback";

const ELF_64_LITTLE_ENDIAN: u64 = u64::from_le_bytes(*b"\x7fELF\x02\x01\0\0");
const SEGMENT_HEADER_BYTES: u64 = 56;
const DT_STRTAB: u64 = 5;
const DT_RPATH: u64 = 15;
const DT_DEBUG: u64 = 21;
const DT_RUNPATH: u64 = 29;

/// Adds mounts that cover [`HELPER`] with such a copy, and returns the cache entry that holds it.
pub(super) fn mount(cache: &Cache, mounts: &mut Vec<Mount>) -> Result<Option<Entry>, Fault> {
    const STEP: &str = "prepare Holdback's own binary for the image";
    let linkage = Linkage::of_this_program();
    if linkage.loader.is_none() {
        return Ok(None);
    }
    let entry = cache.entry("binary", &stamp(Path::new(OURS)), |folder| {
        let make = || {
            fs::copy(OURS, folder.join(COPY))?;
            files::adopt(folder)?;
            redirect(&File::options().read(true).write(true).open(folder.join(COPY))?)
        };
        make().during(STEP)
    })?;
    mounts.extend(linkage.mounts(Path::new(LOADER), Path::new(LIBRARIES)));
    mounts.push(Mount::ReadOnly { source: entry.folder.join(COPY), at: HELPER.into() });
    Ok(Some(entry))
}

struct Segment {
    offset: u64,
    address: u64,
    length: u64,
}

/// Names [`LOADER`] as the program's loader, and [`LIBRARIES`] as the first place to look for libraries.
fn redirect(program: &File) -> io::Result<()> {
    let unexpected = || io::Error::other("it is not linked in a way that is known to Holdback");
    let number = |offset: u64, length: usize| {
        let mut bytes = [0; 8];
        program.read_exact_at(&mut bytes[..length], offset).map(|()| u64::from_le_bytes(bytes))
    };
    if number(0, 6)? != ELF_64_LITTLE_ENDIAN {
        return Err(unexpected());
    }
    let (headers, count) = (number(32, 8)?, number(56, 2)?);
    let segment = |kind: u32| {
        for header in (0..count).map(|index| headers + index * SEGMENT_HEADER_BYTES) {
            if number(header, 4)? == u64::from(kind) {
                let [offset, address, length] = [8, 16, 32].map(|field| number(header + field, 8));
                return Ok(Segment { offset: offset?, address: address?, length: length? });
            }
        }
        Err(unexpected())
    };
    let (interpreter, dynamic) = (segment(libc::PT_INTERP)?, segment(libc::PT_DYNAMIC)?);
    let (mut strings, mut spare) = (None, Vec::new());
    for setting in (dynamic.offset..dynamic.offset + dynamic.length).step_by(16) {
        match number(setting, 8)? {
            DT_STRTAB => strings = Some(number(setting + 8, 8)?),
            // Only debuggers read the first, and the others name folders of the host.
            DT_DEBUG | DT_RPATH | DT_RUNPATH => spare.push(setting),
            _ => {}
        }
    }
    let names = format!("{LOADER}\0{LIBRARIES}\0");
    let has_room = !spare.is_empty() && names.len() as u64 <= interpreter.length;
    let strings = strings.filter(|_| has_room).ok_or_else(unexpected)?;
    program.write_all_at(names.as_bytes(), interpreter.offset)?;
    // The loader adds this to the address of the string table, which may lie after the name.
    let libraries = (interpreter.address + LOADER.len() as u64 + 1).wrapping_sub(strings);
    let search_first = [DT_RPATH, libraries].map(u64::to_le_bytes).concat();
    spare.into_iter().try_for_each(|setting| program.write_all_at(&search_first, setting))
}
