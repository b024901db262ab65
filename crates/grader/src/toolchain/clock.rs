//! Starts runs at another time than the real one, with the host's libfaketime.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

/// All below `/usr`, which every sandbox on the host's toolchain sees.
const LIBRARIES: [&str; 5] = [
    "/usr/lib/x86_64-linux-gnu/faketime/libfaketimeMT.so.1",
    "/usr/lib/aarch64-linux-gnu/faketime/libfaketimeMT.so.1",
    "/usr/lib64/faketime/libfaketimeMT.so.1",
    "/usr/lib/faketime/libfaketimeMT.so.1",
    "/usr/local/lib/faketime/libfaketimeMT.so.1",
];

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    library: &'static str,
    /// What the clock shows as a run begins, in Unix seconds.
    pub start: u64,
}

/// Whether replays outside an image can be given another time.
pub fn can_set_clock() -> bool {
    Clock::starting_at(0).is_some()
}

impl Clock {
    /// None if this machine lacks the library.
    pub fn starting_at(start: u64) -> Option<Self> {
        LIBRARIES.into_iter().find(|path| Path::new(path).is_file()).map(|library| Self { library, start })
    }

    pub(super) fn set_in(&self, env: &mut BTreeMap<String, String>) {
        let offset = i128::from(self.start) - i128::from(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        let preloaded = env.get("LD_PRELOAD").map(|theirs| format!("{theirs}:")).unwrap_or_default();
        env.insert("LD_PRELOAD".into(), preloaded + self.library);
        env.insert("FAKETIME".into(), format!("{offset:+}"));
        // Timers and the times of files stay real, or waits would hang and builds would start afresh.
        env.extend(["FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name.into(), "1".into())));
    }
}
