//! Keeps the programs that this one starts on the clock, even with an environment of their own, and tells the rig of
//! each, since a static one would never speak up.

use core::ffi::CStr;
use core::ptr::null;

use super::layout::{Note, VARIABLE};
use super::libc::{self, Any, Strings, c_char, c_int, keeping_errno, real};
use super::rig::{self, Text};

const PRELOAD: &CStr = c"LD_PRELOAD";
/// A longer environment is passed on as it is.
const MOST_VARIABLES: usize = 510;

/// `NAME=value` for each variable that the shim needs, as this process was given it.
static mut NEEDED: [Text; 2] = [const { Text::new() }; 2];

pub(super) unsafe fn remember_environment() {
    NEEDED = [PRELOAD, VARIABLE]
        .map(|name| Text::of(&[name.to_bytes(), b"=", rig::variable(name).unwrap_or_default().to_bytes()]));
}

/// Makes a call with a copy of `environment` to which any variable that the shim needs, and it lacks, is added.
unsafe fn on_the_clock(environment: Strings, call: impl FnOnce(Strings) -> c_int) -> c_int {
    let mut copy = [null(); MOST_VARIABLES + 3];
    let mut count = 0;
    while !environment.is_null() && !(*environment.add(count)).is_null() {
        if count == MOST_VARIABLES {
            return call(environment);
        }
        copy[count] = *environment.add(count);
        count += 1;
    }
    for (name, needed) in [PRELOAD, VARIABLE].iter().zip((&raw const NEEDED).as_ref().into_iter().flatten()) {
        let start = Text::of(&[name.to_bytes(), b"="]);
        if !copy[..count].iter().any(|entry| CStr::from_ptr(*entry).to_bytes().starts_with(start.bytes())) {
            copy[count] = needed.as_ptr();
            count += 1;
        }
    }
    call(copy.as_ptr())
}

/// Whether there is a program at this path.
unsafe fn report(path: &Text) -> bool {
    const X_OK: c_int = 1;
    if keeping_errno(|| libc::access(path.as_ptr(), X_OK)) != 0 {
        return false;
    }
    let mut folder = [0; 1024];
    if !path.bytes().starts_with(b"/") {
        libc::getcwd(folder.as_mut_ptr(), folder.len());
    }
    let folder = CStr::from_bytes_until_nul(&folder).unwrap_or_default().to_bytes();
    rig::post(Note::RUNS, Text::of(&[folder, if folder.is_empty() { b"" } else { b"/" }, path.bytes()]).bytes());
    true
}

unsafe fn report_path(path: *const c_char) {
    report(&Text::of(&[CStr::from_ptr(path).to_bytes()]));
}

/// Looks in `PATH`, as the real call will.
unsafe fn report_name(name: *const c_char) {
    let bytes = CStr::from_ptr(name).to_bytes();
    if bytes.contains(&b'/') {
        return report_path(name);
    }
    for folder in rig::variable(c"PATH").unwrap_or(c"/bin:/usr/bin").to_bytes().split(|byte| *byte == b':') {
        if report(&Text::of(&[if folder.is_empty() { b"." } else { folder }, b"/", bytes])) {
            return;
        }
    }
}

unsafe fn check_alarm() {
    if super::timers::has_alarm() {
        rig::unsupported(format_args!("leaves an alarm to the program that replaces it"));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: *const c_char, words: Strings, environment: Strings) -> c_int {
    check_alarm();
    report_path(path);
    on_the_clock(environment, |environment| real::execve(path, words, environment))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: *const c_char, words: Strings) -> c_int {
    execve(path, words, libc::environ)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvpe(name: *const c_char, words: Strings, environment: Strings) -> c_int {
    check_alarm();
    report_name(name);
    on_the_clock(environment, |environment| real::execvpe(name, words, environment))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: *const c_char, words: Strings) -> c_int {
    execvpe(name, words, libc::environ)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawn(
    pid: Any,
    path: *const c_char,
    actions: Any,
    how: Any,
    words: Strings,
    environment: Strings,
) -> c_int {
    report_path(path);
    on_the_clock(environment, |environment| real::posix_spawn(pid, path, actions, how, words, environment))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawnp(
    pid: Any,
    name: *const c_char,
    actions: Any,
    how: Any,
    words: Strings,
    environment: Strings,
) -> c_int {
    report_name(name);
    on_the_clock(environment, |environment| real::posix_spawnp(pid, name, actions, how, words, environment))
}
