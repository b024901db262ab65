//! libFuzzer around the target that `FUZZ_TARGET` names. scripts/fuzz builds and starts it.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use holdback_fuzz::{TARGETS, Target, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

/// Given no name, the program lists them.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(i32::from(!name.is_empty()))
    })
});

/// libFuzzer reads both only after this has run.
fn write_seeds_and_words(folder: &Path) {
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(folder.join(format!("seeds/{number}")), seed).unwrap();
    }
    let escaped = |word: &str| word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    let entries: String = TARGET.words.split('|').map(|word| format!("\"{}\"\n", escaped(word))).collect();
    fs::write(folder.join("words"), entries).unwrap();
}

fuzz_target!(init: write_seeds_and_words(&env::temp_dir()), |input: &[u8]| (TARGET.run)(input));

fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    let Some(mutated) = mutate(&data[..size], TARGET.words, seed).filter(|it| it.len() <= size_max) else {
        return fuzzer_mutate(data, size, size_max);
    };
    data[..mutated.len()].copy_from_slice(&mutated);
    mutated.len()
});
