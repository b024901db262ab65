//! The host account that sandboxes run as.

use std::sync::LazyLock;

/// Reserved and never assigned by distributions, unlike `nobody`, and within a container's usual 65,536 ids.
const UNPRIVILEGED_ID: u32 = 65_533;

/// The user and group id that sandboxes run as when the caller is root. Others run them as themselves.
///
/// Root's own id is never used: even without capabilities it may write kernel settings and ignores the
/// process limit.
pub fn separate_account() -> Option<u32> {
    static ACCOUNT: LazyLock<Option<u32>> = LazyLock::new(|| {
        let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        (rustix::process::geteuid().is_root() && !is_user_posing_as_root(&map)).then_some(UNPRIVILEGED_ID)
    });
    *ACCOUNT
}

/// Under `unshare -r` the only id is 0, and it stands for an ordinary user.
fn is_user_posing_as_root(uid_map: &str) -> bool {
    matches!(uid_map.split_whitespace().collect::<Vec<_>>()[..], ["0", outside, "1"] if outside != "0")
}
