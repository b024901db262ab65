pub fn percent(total: u64, rate: u64) -> u64 {
    total * rate / 100
}

#[cfg(test)]
mod tests;
