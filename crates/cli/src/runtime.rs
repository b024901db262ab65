//! Runs a command's futures, and hears the signals that stop it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::terminal;

pub fn on_this_thread() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    on_this_thread()?.block_on(work)
}

/// Ctrl-C and SIGTERM, which no longer end the process once this is made.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }

    pub async fn first(mut self) {
        self.next().await;
    }
}

/// A flag that the first Ctrl-C or SIGTERM sets. The second ends the process.
pub fn interruption() -> Arc<AtomicBool> {
    const BY_SIGINT: i32 = 130;
    let flag = Arc::new(AtomicBool::new(false));
    let (set, (tell, listening)) = (flag.clone(), std::sync::mpsc::channel::<()>());
    // If this fails, the first signal ends the process, as it would any other.
    std::thread::spawn(move || -> anyhow::Result<()> {
        block_on(async {
            let mut signals = StopSignals::listen()?;
            drop(tell);
            signals.next().await;
            set.store(true, Ordering::Relaxed);
            terminal::note(
                "Stopping the agent, then finishing with what is there. Ctrl-C again quits at once",
            );
            signals.next().await;
            terminal::end_step();
            std::process::exit(BY_SIGINT)
        })
    });
    let _ = listening.recv();
    flag
}
