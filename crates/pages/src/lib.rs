//! Draws the dashboard. Each page is a function of what its viewer may see, and does no I/O.
//!
//! `maud` escapes every value, so a stranger's text stays text. Charts are SVG with positions in percent, so their words
//! keep one size on any screen.

mod charts;
mod frame;
mod holdings;
mod jobs;
mod parts;
mod providers;
mod receipts;
mod reviews;
mod runs;
mod story;

pub use frame::{Frame, Viewer, problem, sign_in};
pub use holdings::{Holdings, Stakes, stake, wallet};
pub use jobs::{Filter, jobs, tickets};
pub use providers::{ranking, record};
pub use receipts::{Examined, OnChain, receipt};
pub use reviews::{held_work, queue};
pub use runs::{run, runs};
pub use story::{Graded, Story, Transaction, story, transaction};

/// Each one's path, media type and content.
pub const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
    ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];
