//! Finds the programs and the waits that the shim cannot reach. Each reason completes "`name` ...".

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfStream;
use elf::abi::PT_INTERP;
use elf::endian::AnyEndian;
use elf::file::Class;

use super::memory;
use super::procfs::{self, Call};

/// The file that a command will run.
pub(super) fn program_of(command: &Command) -> Option<PathBuf> {
    let (name, folder) = (Path::new(command.get_program()), command.get_current_dir().unwrap_or(Path::new(".")));
    if name.components().count() > 1 {
        return Some(folder.join(name));
    }
    let search = variable_of(command, "PATH")?;
    std::env::split_paths(&search).map(|each| folder.join(each).join(name)).find(|path| path.is_file())
}

/// As the command's process will have it.
pub(super) fn variable_of(command: &Command, name: &str) -> Option<std::ffi::OsString> {
    match command.get_envs().find(|(own, _)| *own == name) {
        Some((_, value)) => value.map(OsStr::to_owned),
        None => std::env::var_os(name),
    }
}

/// Why the shim cannot put this file on the clock. A script is judged by its interpreter, once that runs.
pub(super) fn of_program(path: &Path) -> Option<&'static str> {
    // glibc's is static, and has no use for a clock. Python runs it to find libraries.
    if path.file_stem()? == "ldconfig" {
        return None;
    }
    let file = File::open(path).ok()?;
    let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut program = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let mut has = |section| program.section_header_by_name(section).is_ok_and(|found| found.is_some());
    if has(".go.buildinfo") || has(".note.go.buildid") {
        return Some("is a Go program, which goes round the C library");
    }
    if !program.segments().iter().any(|segment| segment.p_type == PT_INTERP) {
        // The dynamic loader has no interpreter either, and `ldd` runs it.
        let is_loader = path.file_name()?.as_encoded_bytes().starts_with(b"ld-linux");
        return (!is_loader).then_some("is statically linked");
    }
    if program.ehdr.class == Class::ELF32 {
        return Some("is a 32-bit program");
    }
    if metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != rustix::process::getuid().as_raw() {
        return Some("runs as another user");
    }
    let interpreter = program.section_header_by_name(".interp").ok()?.copied()?;
    memchr::memmem::find(program.section_data(&interpreter).ok()?.0, b"musl").map(|_| "is linked with musl")
}

/// Why a process that is asleep is not on the clock. `names` are those under which it has checked in.
pub(super) fn of_process(pid: i32, names: &[String]) -> Option<&'static str> {
    let has_shim = match std::fs::read(format!("/proc/{pid}/maps")) {
        Ok(maps) => maps.is_empty() || memchr::memmem::find(&maps, memory::NAME.as_bytes()).is_some(),
        Err(_) => names.contains(&procfs::name_of(pid)),
    };
    of_program(Path::new(&format!("/proc/{pid}/exe"))).or((!has_shim).then_some("has not loaded the rig's shim"))
}

/// Timers that a process has made without the C library. Each would run by the wall's clock.
pub(super) fn of_files(pid: i32) -> Option<&'static str> {
    let mut files = std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
    files.find_map(|file| match std::fs::read_link(file.path()).ok()?.to_str()? {
        "anon_inode:[timerfd]" => Some("has made a timerfd out of the shim's sight"),
        "anon_inode:[io_uring]" => Some("uses io_uring"),
        _ => None,
    })
}

/// The name of a system call, if it is waiting with a time limit.
pub(super) fn timed_call(call: Call) -> Option<&'static str> {
    let Call::Blocked { number, arguments } = call else { return None };
    let (has_pointer, has_millis) = (|at: usize| arguments[at] != 0, |at: usize| arguments[at] as i32 >= 0);
    let (name, is_timed) = match number {
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => ("nanosleep", true),
        libc::SYS_futex | libc::SYS_futex_waitv => ("futex", has_pointer(3)),
        libc::SYS_ppoll => ("ppoll", has_pointer(2)),
        libc::SYS_pselect6 => ("pselect", has_pointer(4)),
        libc::SYS_epoll_pwait => ("epoll_pwait", has_millis(3)),
        libc::SYS_epoll_pwait2 => ("epoll_pwait2", has_pointer(3)),
        libc::SYS_rt_sigtimedwait => ("sigtimedwait", has_pointer(2)),
        libc::SYS_semtimedop => ("semtimedop", has_pointer(3)),
        libc::SYS_mq_timedsend | libc::SYS_mq_timedreceive => ("a message queue", has_pointer(4)),
        libc::SYS_io_getevents => ("io_getevents", has_pointer(4)),
        libc::SYS_recvmmsg => ("recvmmsg", has_pointer(4)),
        libc::SYS_io_uring_enter => ("io_uring_enter", true),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => ("poll", has_millis(2)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => ("select", has_pointer(4)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => ("epoll_wait", has_millis(3)),
        _ => return None,
    };
    is_timed.then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_with_a_time_limit_is_timed() {
        let call = |number, fourth| timed_call(Call::Blocked { number, arguments: [3, 0, 0, fourth, 0, 0] });
        assert_eq!((call(libc::SYS_futex, 0x7ffd), call(libc::SYS_futex, 0)), (Some("futex"), None));
        assert_eq!(call(libc::SYS_epoll_pwait, 500), Some("epoll_pwait"));
        assert_eq!((call(libc::SYS_epoll_pwait, u32::MAX.into()), call(libc::SYS_read, 500)), (None, None));
    }
}
