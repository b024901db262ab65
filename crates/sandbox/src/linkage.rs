//! The files that the current program needs in order to start among files that are not the host's.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Mount;

/// How the current program was linked. A static one has neither part.
#[derive(Debug, Default)]
pub struct Linkage {
    pub loader: Option<PathBuf>,
    libraries: Vec<PathBuf>,
}

impl Linkage {
    pub fn of_this_program() -> Self {
        let mut linkage = Self::default();
        // SAFETY: `note` is given the pointer that it expects, and only during this call.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut linkage).cast()) };
        linkage
    }

    /// Puts the loader at `loader`, and each library in `folder` under the name that it is asked for by.
    pub fn mounts(&self, loader: &Path, folder: &Path) -> Vec<Mount> {
        let libraries = self.libraries.iter().filter_map(|it| Some((it, folder.join(it.file_name()?))));
        let all = self.loader.iter().map(|it| (it, loader.to_owned())).chain(libraries);
        all.map(|(source, at)| Mount::ReadOnly { source: source.clone(), at }).collect()
    }
}

unsafe extern "C" fn note(object: *mut libc::dl_phdr_info, _: usize, linkage: *mut c_void) -> c_int {
    // SAFETY: the C library describes one loaded object, and hands back the pointer that we gave it.
    let (object, linkage) = unsafe { (&*object, &mut *linkage.cast::<Linkage>()) };
    // SAFETY: a name that is given ends with a zero.
    let name = (!object.dlpi_name.is_null()).then(|| unsafe { CStr::from_ptr(object.dlpi_name) });
    let path = Path::new(OsStr::from_bytes(name.unwrap_or_default().to_bytes()));
    // SAFETY: only reads the process's auxiliary vector.
    let loaded_at = unsafe { libc::getauxval(libc::AT_BASE) };
    if path.is_absolute() && loaded_at != 0 {
        if object.dlpi_addr == loaded_at {
            linkage.loader = Some(path.to_owned());
        } else {
            linkage.libraries.push(path.to_owned());
        }
    }
    0
}
