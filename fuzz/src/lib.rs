//! What the targets share. Their work is in `src/fuzzing.rs` of the crate itself, which can reach its private parts.

#[global_allocator]
static ALLOCATOR: tidelog::cli::CountingAllocator = tidelog::cli::CountingAllocator;

#[macro_export]
macro_rules! target {
    ($case:ident) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tidelog::fuzzing::within_limits(|| tidelog::fuzzing::$case(bytes)));
    };
}
