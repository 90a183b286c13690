fn main() -> std::process::ExitCode {
    mqrig::main()
}
