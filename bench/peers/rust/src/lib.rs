//! Arguments, clocks, memory readings and checksums. See bench/README.md.

use std::process::exit;
use std::time::Instant;

/// Returns (WORKLOAD, N, WORKERS).
pub fn args() -> (String, u64, usize) {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [name, n, workers] = &args[..] {
        if let (Ok(n @ 1..), Ok(workers @ 1..)) = (n.parse(), workers.parse()) {
            return (name.clone(), n, workers);
        }
    }
    eprintln!("usage: PROGRAM WORKLOAD N WORKERS");
    exit(2)
}

/// Prints the result and exits without tearing down blocked threads.
pub fn report(name: &str, value: f64, unit: &str) -> ! {
    println!("{name} {value:.1} {unit}");
    exit(0)
}

pub fn check(got: u64, want: u64) {
    if got != want {
        eprintln!("wrong checksum: got {got}, want {want}");
        exit(1)
    }
}

/// 0 + 1 + ... + (n-1).
pub fn sum_below(n: u64) -> u64 {
    n * (n - 1) / 2
}

/// 1 ^ 2 ^ ... ^ n.
pub fn xor_up_to(n: u64) -> u64 {
    [n, 1, n + 1, 0][n as usize % 4]
}

/// Pure work that takes time in proportion to the rounds.
pub fn xorshift(mut x: u64, rounds: u64) -> u64 {
    for _ in 0..rounds {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    x
}

pub fn ns_per(start: Instant, n: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / n as f64
}

/// User plus system time of this process.
pub fn cpu_ns() -> f64 {
    let mut t = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `t` is a valid timespec to write to.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut t) };
    t.tv_sec as f64 * 1e9 + t.tv_nsec as f64
}

/// VmRSS plus VmPTE.
pub fn memory_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .filter(|line| line.starts_with("VmRSS:") || line.starts_with("VmPTE:"))
        .map(|line| line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0)
        .sum()
}
