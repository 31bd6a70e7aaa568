fn main() -> std::process::ExitCode {
    regminer::sandbox::enter_if_asked().unwrap_or_default()
}
