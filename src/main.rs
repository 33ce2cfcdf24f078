#[global_allocator]
static ALLOCATOR: tidelog::cli::CountingAllocator = tidelog::cli::CountingAllocator;

fn main() -> std::process::ExitCode {
    tidelog::cli::main()
}
