pub(super) use super::exit_code::ExitCode as Node;
