//! A software TPM of the test's own, on a Unix socket.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct Swtpm {
    pub tcti: String,
    process: Child,
}

impl Swtpm {
    /// Boots the TPM whose state is in `folder`, or a new one.
    pub fn start(folder: &Path) -> Self {
        let socket = folder.join("socket").display().to_string();
        let mut process = Command::new("swtpm")
            .args(["socket", "--tpm2", "--flags=not-need-init,startup-clear"])
            .arg(format!("--tpmstate=dir={}", folder.display()))
            .arg(format!("--server=type=unixio,path={socket}"))
            .arg(format!("--ctrl=type=unixio,path={socket}.ctrl"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("swtpm is missing; run scripts/tools");
        while [socket.clone(), format!("{socket}.ctrl")].iter().any(|path| UnixStream::connect(path).is_err())
        {
            assert!(process.try_wait().unwrap().is_none(), "swtpm ended");
            std::thread::sleep(Duration::from_millis(10));
        }
        Self { tcti: format!("swtpm:path={socket}"), process }
    }
}

impl Drop for Swtpm {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
