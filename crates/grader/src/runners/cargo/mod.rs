pub(super) use super::exit_code::ExitCode as Cargo;
pub(crate) fn run_test_binary(_: &[std::ffi::OsString]) -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
