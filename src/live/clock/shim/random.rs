//! Randomness that follows from the run's seed. Each start of each program has a stream of its own.

use core::ffi::CStr;
use core::ptr::null_mut;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::libc::{self, c_int};
use super::rig::{self, shared};

/// SplitMix64's increment.
const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// Zero until it is first used.
static STATE: AtomicU64 = AtomicU64::new(0);
/// A bit for each file descriptor that was opened on `/dev/urandom` or `/dev/random`.
static SOURCES: [AtomicU64; 16] = [const { AtomicU64::new(0) }; 16];

/// SplitMix64's output function.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

unsafe fn next() -> u64 {
    if STATE.load(Relaxed) == 0 {
        let name = CStr::from_ptr(libc::program_invocation_short_name).to_bytes();
        let program = name.iter().fold(rig::seed(), |hash, byte| mix(hash ^ u64::from(*byte)));
        let starts = &shared().starts;
        let start = starts[program as usize % starts.len()].fetch_add(1, Relaxed);
        let _ = STATE.compare_exchange(0, mix(program ^ u64::from(start)), Relaxed, Relaxed);
    }
    mix(STATE.fetch_add(GAMMA, Relaxed))
}

/// After a fork, so that the parent's next child has another stream.
pub(super) unsafe fn skip() {
    if STATE.load(Relaxed) != 0 {
        next();
    }
}

/// After a fork, so that the child does not repeat its parent.
pub(super) unsafe fn branch() {
    if STATE.load(Relaxed) != 0 {
        STATE.store(next(), Relaxed);
    }
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn getrandom(buffer: *mut u8, size: usize) -> isize {
    for at in (0..size).step_by(8) {
        buffer.add(at).copy_from(next().to_le_bytes().as_ptr(), (size - at).min(8));
    }
    size as isize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getentropy(buffer: *mut u8, size: usize) -> c_int {
    getrandom(buffer, size);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn arc4random_buf(buffer: *mut u8, size: usize) {
    getrandom(buffer, size);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn arc4random() -> u32 {
    next() as u32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn arc4random_uniform(bound: u32) -> u32 {
    (next() % u64::from(bound.max(1))) as u32
}

/// Node takes all its randomness from its own copy of OpenSSL, which stirs in the pid. This replaces that generator.
pub(super) unsafe fn seed_node() {
    /// OpenSSL's `RAND_METHOD`.
    #[repr(C)]
    struct Method {
        seed: unsafe extern "C" fn() -> c_int,
        bytes: unsafe extern "C" fn(*mut u8, c_int) -> c_int,
        cleanup: unsafe extern "C" fn() -> c_int,
        add: unsafe extern "C" fn() -> c_int,
        pseudo_bytes: unsafe extern "C" fn(*mut u8, c_int) -> c_int,
        status: unsafe extern "C" fn() -> c_int,
    }
    unsafe extern "C" fn bytes(buffer: *mut u8, size: c_int) -> c_int {
        getrandom(buffer, size as usize);
        1
    }
    unsafe extern "C" fn succeed() -> c_int {
        1
    }
    static METHOD: Method =
        Method { seed: succeed, bytes, cleanup: succeed, add: succeed, pseudo_bytes: bytes, status: succeed };

    let [node, set_method] = [c"node_module_register", c"RAND_set_rand_method"]
        .map(|name| libc::keeping_errno(|| libc::dlsym(null_mut(), name.as_ptr())));
    // A failed lookup must not be mistaken for one of the program's.
    libc::dlerror();
    if !node.is_null() && !set_method.is_null() {
        core::mem::transmute::<libc::Any, unsafe extern "C" fn(&Method) -> c_int>(set_method)(&METHOD);
    }
}

fn source_bit(fd: c_int) -> Option<(&'static AtomicU64, u64)> {
    Some((SOURCES.get(fd as usize / 64)?, 1 << (fd as usize % 64)))
}

/// The descriptor may have been closed out of the shim's sight, as by `dup2`, and be another file's by now.
pub(super) unsafe fn is_source(fd: c_int) -> bool {
    /// Only the random devices answer this.
    const RNDGETENTCNT: u64 = 0x8004_5200;
    source_bit(fd).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
        && libc::keeping_errno(|| libc::ioctl(fd, RNDGETENTCNT, &mut (0 as c_int))) == 0
}

/// It has been opened on a random device.
pub(super) fn note_source(fd: c_int) {
    if let Some((word, bit)) = source_bit(fd) {
        word.fetch_or(bit, Relaxed);
    }
}
