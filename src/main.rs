/// Most of a simulated message's cost is allocating it, and this allocator is the faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mqrig::main()
}
