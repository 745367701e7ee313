//! `behind_proxy`: a real nginx provides TLS, and a path before `/v1`.

use std::net::TcpStream;

use super::tls::certify;
use super::*;
use crate::support::daemon::{Daemon, free_ports};

/// One process, with every file in the test's folder. Buffering is left on, as it is by default.
fn nginx_config(port: u16, upstream: u16) -> String {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path spool;"))
        .concat();
    format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {temporary}
           server {{
             listen 127.0.0.1:{port} ssl; ssl_certificate server.crt; ssl_certificate_key server.key;
             location /guardian/ {{ proxy_pass http://127.0.0.1:{upstream}/; }}
           }}
         }}"
    )
}

#[test]
#[ignore = "needs nginx and OpenSSL"]
fn a_team_works_through_a_proxy_that_provides_tls() {
    let fleet = Fleet::listen();
    let home = home(&format!("behind_proxy = true\n{}", allowing(&fleet)));
    let [port, upstream] = free_ports();
    let server = Served::with(&home, &["--listen", &format!("0.0.0.0:{upstream}")]);
    certify(home.path(), "authority");
    home.write("nginx.conf", nginx_config(port, upstream));
    let mut nginx = Command::new("nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home.path());
    let mut proxy = Daemon::start(&mut nginx, home.path());
    proxy.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let url = format!("https://127.0.0.1:{port}/guardian");
    let mut decider = Person::new(&home, "decider", "approver", &[&url]);
    decider.ca_file = Some(home.path().join("authority.pem"));
    let follower = decider.follow(&server);
    server.alert(&alert("checkout"));
    decider.approve(&decider.propose("checkout")).text();
    server.action(1, "succeeded");
    decider.run(&["incident", "note", "1", "seen through the proxy"]).text();
    follower.wait_for_note(&server, "seen through the proxy");
    drop(follower);

    // The proxy comes from loopback, which must earn it nothing.
    decider.token = "wrong".into();
    decider.run(&["incidents"]).fails(1, &["not a viewer's"]);
}
