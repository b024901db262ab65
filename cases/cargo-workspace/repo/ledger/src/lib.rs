pub fn total(path: &str) -> u64 {
    std::fs::read_to_string(path).unwrap().lines().filter_map(|line| line.parse::<u64>().ok()).sum()
}
