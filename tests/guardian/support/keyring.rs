//! A real keyring, on a bus of the sandbox's own.

use std::process::Command;

use super::Sandbox;
use super::daemon::Daemon;

/// The keyring, which takes a moment to unlock, and its bus.
pub fn start(sandbox: &Sandbox) -> (Daemon, Daemon) {
    let home = sandbox.path();
    // The sandbox's own address, where other tests find nothing. This bus starts no service by itself.
    let address = format!("unix:path={}/no-bus", home.display());
    let policy = r#"<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>"#;
    let config = format!(
        r#"<busconfig><listen>{address}</listen><policy context="default">{policy}</policy></busconfig>"#
    );
    sandbox.write("bus.conf", config);
    let mut bus = Daemon::start(
        Command::new("dbus-daemon").args(["--nofork", "--config-file=bus.conf"]),
        home,
    );
    bus.wait_until(|| home.join("no-bus").exists());
    sandbox.write("password", "any");
    let unlock = r#"DBUS_SESSION_BUS_ADDRESS=$0 exec gnome-keyring-daemon --foreground --unlock --components=secrets <password"#;
    (Daemon::start(Command::new("sh").args(["-c", unlock, &address]), home), bus)
}
