//! The `owlight` program.

fn main() -> std::process::ExitCode {
    owlight::cli::main()
}
