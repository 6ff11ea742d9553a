fn main() -> std::process::ExitCode {
    spvmin::command_line()
}
