//! Programs that run beside a test, on loopback, and are gone when it ends.

use std::io::{BufRead, BufReader, Lines};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use super::Folder;

/// A child process whose output a test reads. It is killed when dropped.
pub(crate) struct Server {
    pub(crate) child: Child,
    pub(crate) port: u16,
    output: Lines<BufReader<ChildStdout>>,
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Server {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().expect("the program is installed");
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child, port: 0 }
    }

    /// Starts an mqrig command, and reads its port from its `listening on` line.
    pub(crate) fn listening(command: &mut Command) -> Self {
        let mut server = Self::start(command);
        server.port = server.line_with("listening on 127.0.0.1:").rsplit(':').next().unwrap().parse().unwrap();
        server
    }

    pub(crate) fn broker(folder: &Folder, flags: &[&str]) -> Self {
        Self::listening(&mut super::command(folder.path(), &[&["broker", "--port", "0"], flags].concat()))
    }

    /// `settings` are lines of its configuration.
    pub(crate) fn mosquitto(folder: &Folder, settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let name = format!("mosquitto-{port}.conf");
        let config = format!("user root\nlog_dest none\nallow_anonymous true\nlistener {port} 127.0.0.1\n{settings}\n");
        std::fs::write(folder.path().join(&name), config).unwrap();
        let mut server =
            Self::start(Command::new("mosquitto").args(["-c", &name]).current_dir(folder.path()).stderr(Stdio::null()));
        server.port = port;
        wait_until("mosquitto listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    pub(crate) fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// Reads on to the next line of its output that holds `words`.
    #[track_caller]
    pub(crate) fn line_with(&mut self, words: &str) -> String {
        self.output
            .by_ref()
            .map(Result::unwrap)
            .find(|line| line.contains(words))
            .unwrap_or_else(|| panic!("it never printed `{words}`"))
    }

    pub(crate) fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// Waits for it to end, and returns its exit code and the rest of its output.
    pub(crate) fn end(&mut self) -> (Option<i32>, String) {
        let rest = self.output.by_ref().map(|line| line.unwrap() + "\n").collect();
        (self.child.wait().unwrap().code(), rest)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Writes `ca.pem`, and for `server` and `client` a `.pem` and a `.key` that it signed, for 127.0.0.1.
pub(crate) fn with_certificates(folder: Folder) -> Folder {
    let params = |name: &str| {
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        params
    };
    let mut authority = params("authority");
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    ["server", "client"].into_iter().fold(folder.with("ca.pem", authority.pem()), |folder, name| {
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = params(name).signed_by(&key, &authority).unwrap();
        folder.with(&format!("{name}.pem"), certificate.pem()).with(&format!("{name}.key"), key.serialize_pem())
    })
}
