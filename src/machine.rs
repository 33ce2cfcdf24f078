//! What the processor and the operating system allow this process, and what it has used.

use std::path::Path;

/// The bytes that the machine, the control groups and the process limits leave for data, given a stack to set aside.
pub fn available_memory(stack_bytes: usize) -> usize {
    /// The address space that code, libraries and the stacks of readers take.
    const RESERVED: usize = 64 << 20;
    let by_process = system::address_space().map(|bytes| bytes.saturating_sub(stack_bytes + RESERVED).max(8 << 20));
    [system::physical_memory(), control_group_limit(), by_process].into_iter().flatten().min().unwrap_or(usize::MAX)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `work` as compiled for AVX2 and the bit instructions that came with it, if the processor has those. That goes only
/// for code which is inlined into `work`.
#[inline(always)]
pub fn with_wide_registers<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn widened<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the processor has these features.
            return unsafe { widened(work) };
        }
    }
    work()
}

/// The least limit of this process's control group and those above it, in either version of Linux's interface.
fn control_group_limit() -> Option<usize> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read =
            |group: &Path| std::fs::read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

/// The line for `--stats`, where the system tells.
pub fn peak_memory_line() -> Option<String> {
    system::peak_memory().map(|bytes| format!("peak memory  {:.1} MiB\n", bytes as f64 / f64::from(1 << 20)))
}

pub use system::{exit_with, prepare_process, thread_time};

#[cfg(unix)]
mod system {
    /// The soft and hard limit of a resource.
    macro_rules! limit {
        ($resource:expr) => {{
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: `limit` is valid for writing.
            (unsafe { libc::getrlimit($resource, &mut limit) } == 0).then_some(limit)
        }};
    }

    pub fn address_space() -> Option<usize> {
        let limits = [limit!(libc::RLIMIT_AS), limit!(libc::RLIMIT_DATA)].into_iter().flatten();
        limits.map(|limit| limit.rlim_cur).filter(|&bytes| bytes != libc::RLIM_INFINITY).min()?.try_into().ok()
    }

    pub fn physical_memory() -> Option<usize> {
        // SAFETY: `sysconf` only reads settings.
        let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
        usize::try_from(pages).ok()?.checked_mul(page_size.try_into().ok()?)
    }

    pub fn prepare_process() {
        // A write beyond the limit on file size should fail with an error, not kill the process.
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        // A glob may name more files than the usual soft limit lets be open.
        if let Some(limit) = limit!(libc::RLIMIT_NOFILE) {
            let raised = libc::rlimit { rlim_cur: limit.rlim_cur.max(limit.rlim_max.min(10_240)), ..limit };
            // SAFETY: `raised` is valid for reading.
            unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) };
        }
        // glibc would reserve 64 MiB of a scarce address space for each thread.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        if address_space().is_some() {
            // SAFETY: no other thread is running yet.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
        }
    }

    /// What `getrusage` tells here would include the peak of the process that has started this one.
    #[cfg(target_os = "linux")]
    pub fn peak_memory() -> Option<u64> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
        Some(kibibytes.trim().parse::<u64>().ok()? << 10)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn peak_memory() -> Option<u64> {
        // SAFETY: `rusage` is plain numbers, and valid for writing.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        (unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) } == 0).then_some(())?;
        Some(u64::try_from(usage.ru_maxrss).ok()? << if cfg!(target_vendor = "apple") { 0 } else { 10 })
    }

    /// The processor time that the calling thread has used.
    pub fn thread_time() -> std::time::Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for writing.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// Ends the process with a message, without allocating or taking a lock.
    pub fn exit_with(message: &[u8], code: u8) -> ! {
        // SAFETY: `message` is valid for reading its length.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(code.into())
        }
    }
}

#[cfg(not(unix))]
mod system {
    pub fn address_space() -> Option<usize> {
        None
    }

    pub fn physical_memory() -> Option<usize> {
        None
    }

    pub fn prepare_process() {}

    pub fn thread_time() -> std::time::Duration {
        std::time::Duration::ZERO
    }

    pub fn peak_memory() -> Option<u64> {
        None
    }

    pub fn exit_with(message: &[u8], code: u8) -> ! {
        std::io::Write::write_all(&mut std::io::stderr(), message).ok();
        std::process::exit(code.into())
    }
}
