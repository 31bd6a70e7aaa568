fn main() -> std::process::ExitCode {
    // First: the launcher inside a sandbox must not start threads or read options.
    regminer::sandbox::enter_if_asked().unwrap_or_else(regminer::cli::main)
}
