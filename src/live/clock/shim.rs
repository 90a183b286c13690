//! The library that is preloaded into each program on the rig's clock. `build.rs` compiles it as a crate of its own.
//!
//! Its exported functions take the place of the C library's. They may be called before `start`, in a signal handler or
//! after `vfork`, so nothing here allocates. A cancelled thread unwinds through them, so nothing here has a destructor.
//! A variadic function is defined with fixed arguments, which x86-64 and AArch64 Linux pass in the same way.

#![no_std]
#![allow(unsafe_op_in_unsafe_fn)]

#[allow(dead_code, reason = "the rig uses the rest")]
mod layout;

#[path = "shim/exec.rs"]
mod exec;
#[path = "shim/files.rs"]
mod files;
#[path = "shim/libc.rs"]
mod libc;
#[path = "shim/locks.rs"]
mod locks;
#[path = "shim/peers.rs"]
mod peers;
#[path = "shim/random.rs"]
mod random;
#[path = "shim/rig.rs"]
mod rig;
#[path = "shim/sleep.rs"]
mod sleep;
#[path = "shim/streams.rs"]
mod streams;
#[path = "shim/time.rs"]
mod time;
#[path = "shim/timers.rs"]
mod timers;
#[path = "shim/wait.rs"]
mod wait;

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn() = start;

/// Runs before the program's `main`.
unsafe extern "C" fn start() {
    rig::check_in();
    wait::free_all_of_this_process();
    exec::remember_environment();
    random::seed_node();
    libc::__register_atfork(None, Some(in_parent), Some(in_child), core::ptr::null());
}

unsafe extern "C" fn in_parent() {
    random::skip();
}

unsafe extern "C" fn in_child() {
    rig::check_in();
    random::branch();
    timers::forget_all();
    peers::forget_debts();
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { rig::abort("mqrig: the shim of the rig's clock broke down\n") }
}

// `core` names this, though no panic here unwinds.
core::arch::global_asm!(".globl rust_eh_personality", ".hidden rust_eh_personality", "rust_eh_personality:");
