//! What a run's length does to the time of its audit, and to the memory for writing and reading it.
//!
//! `cargo bench -p holdback-harness --bench audit`

#[path = "../tests/trajectory/runs.rs"]
mod runs;

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use holdback_harness::{files, read_body};
use holdback_protocol::trajectory::Extract;
use rand::SeedableRng;
use rand::rngs::StdRng;

const LENGTHS: [usize; 2] = [100, 100_000];
const AUDITS: usize = 2001;

fn main() {
    if let [_, flag, length, folder] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--write-and-read"
    {
        return write_and_read(length.parse().unwrap(), folder.as_ref());
    }
    // A process for each length, so that each has a peak of its own.
    let runs = LENGTHS.map(|length| {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        let output =
            child.args(["--write-and-read", &length.to_string()]).arg(folder.path()).output().unwrap();
        let peak: f64 = String::from_utf8(output.stdout).unwrap().parse().unwrap();
        (fs::read(folder.path().join(files::EXTRACT)).unwrap(), peak)
    });
    // Taking turns puts both under the same load from the rest of the machine.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..AUDITS {
        for ((extract, _), times) in runs.iter().zip(&mut times) {
            let start = Instant::now();
            serde_json::from_slice::<Extract>(black_box(extract)).unwrap().check().unwrap();
            times.push(start.elapsed());
        }
    }
    let medians = times.map(|mut times| times.select_nth_unstable(AUDITS / 2).1.as_secs_f64() * 1e6);
    println!(
        "{:>8} {:>14} {:>9} {:>6} {:>9} {:>6}",
        "steps", "extract bytes", "audit µs", "ratio", "peak MB", "ratio"
    );
    for ((length, (extract, peak)), median) in LENGTHS.iter().zip(&runs).zip(medians) {
        let (slower, larger, bytes) = (median / medians[0], peak / runs[0].1, extract.len());
        println!("{length:>8} {bytes:>14} {median:>9.1} {slower:>6.2} {:>9.1} {larger:>6.2}", peak / 1024.0);
    }
}

/// Prints the peak memory in KiB.
fn write_and_read(length: usize, folder: &std::path::Path) {
    let random = &mut StdRng::seed_from_u64(1);
    let (key, extract) = runs::record(folder, &[], (2..length).map(|_| runs::any_deed(random)));
    assert_eq!(read_body(&folder.join(files::BODY), &key, &[], |_, _| false).unwrap().extract, Some(extract));
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    print!("{}", peak.unwrap());
}
